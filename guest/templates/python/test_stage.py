import unittest

import stage
from jev.testing import Chat


class StageTest(unittest.TestCase):
    def test_leaves_out_a_long_line(self):
        sent = Chat(stage).shell("make", "café\n" + "x" * 3000 + "\ndone").send()
        assert sent[-1] == "café\n[a very long line was left out]\ndone"
