name: neighbour
version: 0.0.0
description: Another plugin that rewrites requests
