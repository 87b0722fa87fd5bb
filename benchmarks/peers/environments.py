"""Runs a peer's script in an environment of its own, and keeps what it printed."""

import hashlib
import json
import platform
import subprocess
import sys
from pathlib import Path

import platformdirs

HOME = platformdirs.user_cache_path("kg-gcnr") / "peers"
TORCH = "torch==2.13.0"
RECBOLE = ("recbole==1.2.1", "numpy<2", "scipy<1.13", "pandas<2.2", "setuptools<80")
PACKAGES = {
    "recbole": (TORCH, *RECBOLE, "torch-geometric"),
    "pykeen": (TORCH, "pykeen==1.11.1"),
    # SANSA builds scikit-sparse, which needs SuiteSparse's headers (Debian: libsuitesparse-dev).
    "classical": ("implicit==0.7.3", "sansa==1.1.0", "scikit-sparse<0.5", "pandas"),
}


def python_of(peer: str) -> Path:
    if peer not in PACKAGES:
        return Path(sys.executable)
    folder = HOME / peer
    python, installed = folder / "bin" / "python", folder / "installed"
    if not installed.exists():
        uv = (sys.executable, "-m", "uv", "--quiet")
        subprocess.run([*uv, "venv", "--clear", "--python", "3.11", folder], check=True)
        subprocess.run(
            [*uv, "pip", "install", "--compile-bytecode", "--python", python, *PACKAGES[peer]],
            check=True,
        )
        installed.touch()
    return python


def ask(peer: str, script: str, *words: object, keep: bool = False) -> dict:
    """The JSON on the script's last line. With `keep`, this machine runs each command once."""
    path, words = Path(__file__).with_name(script), tuple(map(str, words))
    key = json.dumps([platform.machine(), platform.processor(), path.read_text(), words])
    kept = HOME / f"{path.stem}-{hashlib.sha256(key.encode()).hexdigest()[:12]}.json"
    if keep and kept.exists():
        return json.loads(kept.read_text())
    call = [python_of(peer), path, *words]
    last = subprocess.check_output(call, cwd=HOME).splitlines()[-1]
    if keep:
        kept.write_bytes(last)
    return json.loads(last)
