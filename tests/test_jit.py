import os
import shutil
import subprocess
import sys
from pathlib import Path

import wallzero


def test_kernels_are_cached_until_a_file_that_they_reach_changes(tmp_path):
    package = shutil.copytree(Path(wallzero.__file__).parent, tmp_path / "wallzero")
    (package / "inner.py").write_text(
        "from wallzero.jit import kernel\nK = 1\n@kernel\ndef k(): return K\n"
    )
    (package / "outer.py").write_text(
        "from wallzero.inner import k, kernel\n@kernel\ndef f(): return k()\n"
    )
    environment = os.environ | {
        "NUMBA_CACHE_DIR": str(tmp_path / "cache"),
        "PYTHONDONTWRITEBYTECODE": "1",
    }

    def result_and_cache_hits():
        program = "from wallzero.outer import f; print(f(), len(f.stats.cache_hits))"
        return subprocess.check_output(
            [sys.executable, "-c", program], cwd=tmp_path, env=environment, text=True
        ).split()

    assert result_and_cache_hits() == ["1", "0"]
    assert result_and_cache_hits() == ["1", "1"]
    (package / "inner.py").write_text((package / "inner.py").read_text().replace("K = 1", "K = 2"))
    assert result_and_cache_hits() == ["2", "0"]
