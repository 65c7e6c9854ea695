import subprocess
import sys

import pytest

MODULES = {
    "langchain": "langchain",
    "llama_index": "llama_index",
    "openai_agents": "agents",
    "pydantic_ai": "pydantic_ai",
}


@pytest.mark.parametrize(("adapter", "framework"), MODULES.items())
def test_an_adapter_without_its_framework_names_its_extra(adapter, framework):
    program = f"import sys; sys.modules[{framework!r}] = None; import sheaf.integrations.{adapter}"
    failure = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert f"pip install '.[{adapter.replace('_', '-')}]'" in failure
