"""What an earlier run planted must not steer `--report`."""


def test_a_planted_link_does_not_lead_the_report_out_of_the_project(desk):
    victim = desk.write(desk.outside / "report.json")
    desk.run("ln", "-s", desk.outside, "out").ok()
    assert desk.run("true", flags=["--report", "out/report.json"]).code == 125
    assert desk.read(victim) == desk.secret
    desk.run("true", flags=["--report", victim]).ok()
    assert '"exited"' in desk.read(victim)
