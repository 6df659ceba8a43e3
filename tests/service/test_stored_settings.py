from roadstead.service.state import State
from roadstead.settings import ExtenderSettings, Settings


def test_a_snapshot_holds_no_login_of_an_extender():
    extender = ExtenderSettings(url_prefix="https://me:p@ss@127.0.0.1:1/a@b", filter_verb="filter")
    [stored] = State(Settings(extenders=(extender,))).checkpoint().recorded_settings().extenders
    assert stored == ExtenderSettings(url_prefix="https://127.0.0.1:1/a@b", filter_verb="filter")
