import os
import shutil
import sys
from pathlib import Path

import porter
from porter.workspace.cache import Cache
from porter.workspace.layout import Workspace

ASK = """
from pathlib import Path
from porter.workspace.cache import Cache
from porter.workspace.layout import Workspace

cache = Cache(Workspace(Path.cwd()), "test.cache")
print(cache.find("name", "input", str))
cache.put("name", "input", "kept")
cache.save()
"""


def test_a_change_to_any_file_of_porter_drops_the_results(project, tmp_path):
    copy = tmp_path / "code/porter"
    shutil.copytree(Path(porter.__file__).parent, copy, ignore=shutil.ignore_patterns("*.pyc"))

    def ask():
        environment = {**os.environ, "PYTHONPATH": str(copy.parent)}
        return project.run(sys.executable, "-c", ASK, env=environment).strip()

    assert [ask(), ask()] == ["None", "kept"]
    (copy / "new_package").mkdir()
    for content in "one", "two":
        (copy / "new_package/table.json").write_text(content)
        assert [ask(), ask()] == ["None", "kept"]


def test_a_result_holds_only_for_its_inputs_and_while_its_name_is_wanted(tmp_path):
    cache = Cache(Workspace(tmp_path), "test.cache")
    for name in "test/\udcff.py", "test/gone.py":
        cache.put(name, ("input", name), 1)
    cache.put("test/text.py", "input", "not UTF-8: \udcff")
    cache.save(only={"test/\udcff.py", "test/text.py"})

    again = Cache(Workspace(tmp_path), "test.cache")
    assert again.find("test/\udcff.py", ("input", "test/\udcff.py"), int) == 1
    assert again.find("test/\udcff.py", "other input", int) is None
    assert again.find("test/gone.py", ("input", "test/gone.py"), int) is None
    assert again.find("test/text.py", "input", str) is None
