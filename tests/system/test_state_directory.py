import resource

import pytest

from tests.support.programs import wait_until
from tests.support.workloads import node, pod


def test_a_full_disk_stops_the_daemon_with_nothing_acknowledged_that_was_not_stored(make_daemon, peer):
    daemon = make_daemon().start()
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (8000, 8000))
    peer.send(node(0), *(pod(f"pod-{index}", "web") for index in range(50)))
    assert daemon.process.wait(60) == 1
    assert "cannot write the journal: File too large" in daemon.log()
    assert [each for each in peer.take() if each["type"] == "Bind"] == []

    daemon.start()
    wait_until(lambda: len({each["pod"] for each in peer.take() if "pod" in each}) == 50, "the Binds")


def test_a_second_daemon_with_a_file_journal_is_kept_off_the_cluster(make_daemon):
    make_daemon().start()
    second = make_daemon().launch()
    wait_until(lambda: "another daemon serves" in second.get("/readyz")[1], second.log)


@pytest.mark.slow
def test_it_gives_up_if_the_first_stays(make_daemon):
    make_daemon().start()
    assert make_daemon().launch().process.wait(120) == 2
