import subprocess
import sys

import pytest

from tests.support.files import ROOT


@pytest.mark.parametrize("module", ["app.context", "app.rendering", "app.http_api"])
def test_module_does_not_import_gradio(module):
    code = f"import sys, {module}; print('gradio' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).strip() == "False"
