"""`jev-wasm run --stream` on the Python library. The argument is the bus's options, as JSON."""

import json
import sys

from jev_wasm import Bus, Error

bus = Bus(**json.loads(sys.argv[1]))
for line in sys.stdin.buffer:
    try:
        result = bus.transform(json.loads(line))
    except Error as error:
        result = {"error": str(error)}
    print(json.dumps(result), flush=True)
