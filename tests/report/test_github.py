"""What `check` and `report` give to GitHub Actions."""

import os
import re

COUNT = 700  # more findings than a comment has room for


def test_the_most_serious_are_annotated_and_the_job_summary_links_to_all(project, tmp_path):
    asserts = "".join(f"    assert x != {n}, '##[error]'\n" for n in range(COUNT))
    project.upstream(
        {
            "test_a b.py": f"def test_many(x):\n    x = x.cuda()\n{asserts}",
            "test_z.py": "def test_kept(x):\n    x.cuda()\n\n\ndef test_lost():\n    pass\n",
        }
    )
    project.porter("apply", "--all")
    project.edit("test_a b.py", asserts, "")
    project.edit("test_z.py", "\n\ndef test_lost():\n    pass\n", "")
    project.porter("save", "--reason", "Shorter")
    job_summary = tmp_path / "summary.md"
    environment = {
        **os.environ,
        "GITHUB_STEP_SUMMARY": str(job_summary),
        "GITHUB_WORKSPACE": str(tmp_path),
        "GITHUB_SERVER_URL": "https://example.com",
        "GITHUB_REPOSITORY": "owner/tests",
        "GITHUB_SHA": "abc123",
    }

    lines = project.porter("check", "--format=github", code=1, env=environment).splitlines()
    errors = [line for line in lines if line.startswith("::error")]
    assert len(errors) == 10 and "title=lost-test" in errors[0]
    assert lines[10].startswith(f"::notice title=porter check::And {COUNT - 9} more findings.")
    assert len(lines) == COUNT + 3 and "##[" not in "".join(lines[11:])

    def links():
        found = re.findall(r"\(https://example.com/owner/tests/blob/abc123/(\S+)#L(\d+)\)", text)
        return [(path, int(line)) for path, line in found]

    text = job_summary.read_text()
    assert len(links()) == COUNT + 1
    assert links()[1][0] == "workspace/patches/test/test_a%20b.py.manual.diff"
    path, line = links()[0]
    assert (tmp_path / path).read_text().splitlines()[line - 1].startswith("-")

    project.porter("report", "--markdown", job_summary, env=environment)
    text = job_summary.read_text()
    assert len(links()) == 2 * (COUNT + 1)
    text = project.porter("report", "--markdown", "-", env=environment)
    assert f"- And {COUNT + 1 - len(links())} more findings." in text and len(text) < 65_536
