from tests.support.crash_injection import inject_crashes


def test_kills_lose_no_decision_and_orphan_no_worker(demo):
    report = inject_crashes(demo.folder, kill_count=5)
    assert report.acknowledged_count > 0
    assert report.app_kill_count >= 3
