import json
import logging

from roadstead.service import logs


def test_a_json_line_is_written_whatever_its_text_holds():
    fields = {"file": "caf\udce9", "error": OSError("caf\udce9"), "count": 2}
    record = logging.makeLogRecord({"msg": "caf\udce9 ✓", "levelname": "INFO", "fields": fields})

    entry = json.loads(logs._Formatter(as_json=True).format(record))

    assert entry["message"] == "caf\\udce9 ✓"
    assert [entry[each] for each in fields] == ["caf\\udce9", "caf\\udce9", 2]
