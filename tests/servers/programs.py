"""Start and stop Ollama, llama.cpp and a LiteLLM proxy on loopback."""

import contextlib
import json
import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import psutil
import pytest

from tests.support.serving import free_port, until

TOOLS = Path(__file__).parents[2] / ".tools"
WINDOW = 512


def installed(name):
    """The path of a file under .tools. A missing one fails the test."""
    path = TOOLS / name
    if not path.exists():
        pytest.fail(f"{path} is missing. Run `make test-servers`.", pytrace=False)
    return path


class Program:
    """A server with a home folder of its own. Starting it again restarts it on the same port."""

    executable: str
    health_path: str

    def __init__(self, home):
        self.home = home
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}/v1"
        # Nothing else is inherited, so no key, proxy or setting of the user's reaches the server.
        self.environment = {"HOME": str(home), "PATH": os.defpath, "OMP_NUM_THREADS": "1"}
        self._process = None

    def stop(self):
        """End the server, and the processes in which it runs models."""
        if not self._process:
            return
        family = [self._process]
        with contextlib.suppress(psutil.NoSuchProcess):
            family += self._process.children(recursive=True)
        for process in family:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        self._process.wait()
        self._process = None

    def _launch(self, *arguments):
        self.stop()
        # The output is inherited, so pytest shows the server's log with a failure.
        self._process = psutil.Popen(
            self._command(arguments), cwd=self.home, env=self.environment, stdin=subprocess.DEVNULL
        )
        until(self._is_ready)

    def _command(self, arguments):
        return [installed(self.executable), *map(str, arguments)]

    def _is_ready(self):
        assert self._process.poll() is None, f"{self.executable} exited. Its log is below."
        with contextlib.suppress(httpx.TransportError):
            health = self.url.removesuffix("/v1") + self.health_path
            return httpx.get(health, trust_env=False).is_success
        return False


class Ollama(Program):
    executable = "ollama/bin/ollama"
    health_path = "/api/version"
    # Ollama may find no template of its own for the one in the GGUF file.
    template = (
        "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}"
        "<|im_start|>assistant\n"
    )

    def start(self, window=WINDOW):
        self.environment |= {
            "OLLAMA_HOST": f"127.0.0.1:{self.port}",
            "OLLAMA_NO_CLOUD": "1",
            "OLLAMA_CONTEXT_LENGTH": str(window),
        }
        self._launch("serve")

    def create(self, name, weights):
        """Create a model from a GGUF file, in place of any other of that name."""
        lines = [f'FROM "{weights}"', f'TEMPLATE """{self.template}"""', "PARAMETER num_thread 1"]
        (self.home / "Modelfile").write_text("\n".join(lines) + "\n")
        command = self._command(["create", name])
        subprocess.run(command, cwd=self.home, env=self.environment, check=True)


class LlamaCpp(Program):
    executable = "llamacpp/bin/llama-server"
    health_path = "/health"

    def start(self, *arguments, window=WINDOW):
        address = ["--host", "127.0.0.1", "--port", self.port]
        self._launch(*address, "--offline", "--threads", 1, "--ctx-size", window, *arguments)


class LiteLlm(Program):
    executable = "litellm/bin/litellm"
    health_path = "/health/liveliness"
    key = "sk-key-of-the-test-proxy"

    def start(self, upstream, **aliases):
        """Serve each alias from the list of `upstream`'s models that is given for it."""
        route = {"api_base": upstream.url, "api_key": "none"}
        routes = [
            {"model_name": alias, "litellm_params": route | {"model": f"openai/{model}"}}
            for alias, models in aliases.items()
            for model in models
        ]
        (self.home / "config.yaml").write_text(json.dumps({"model_list": routes}))
        self.environment |= {"LITELLM_MASTER_KEY": self.key, "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
        self._launch("--config", "config.yaml", "--host", "127.0.0.1", "--port", self.port)


@contextlib.contextmanager
def program(kind):
    """A server that is yet to be started. At the end it is stopped, and its home removed."""
    with TemporaryDirectory() as home:
        server = kind(Path(home))
        try:
            yield server
        finally:
            server.stop()
