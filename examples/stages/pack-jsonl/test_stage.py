import json
import unittest
from unittest import mock

import stage
from jev.testing import Chat


def log(count, **style):
    rows = ({"timestamp": n, "severity": "é", "component": [None, 1.5]} for n in range(count))
    return "\n".join(json.dumps(row, ensure_ascii=False, **style) for row in rows)


def sent(output):
    return Chat(stage).shell("logs", output).send()[-1]


class PackTest(unittest.TestCase):
    def test_a_run_becomes_a_table_that_unpacks_to_the_same_text(self):
        for original in (log(9), log(9, separators=(",", ":"))):
            before, *table, after = sent(f"→ before\n{original}\nafter").split("\n")
            assert (before, table[1], after) == ("→ before", '[0,"é",[null,1.5]]', "after")
            assert stage.unpack("\n".join(table)) == original

    def test_what_would_not_come_back_or_not_shrink_stays(self):
        repeated_key = log(9).replace("}", ', "timestamp": 1}')
        for output in (log(3), log(9).replace("1.5", "1.50"), repeated_key, '{"a":1}\n' * 5):
            assert sent(output) == output

    def test_a_table_that_fails_its_round_trip_is_not_proposed(self):
        pack = stage.pack
        with mock.patch.object(stage, "pack", lambda shape, lines: pack(shape, lines[1:])):
            assert sent(log(9)) == log(9)
