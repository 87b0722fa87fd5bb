"""The launch scripts pass on the user's words unchanged. Stand-ins record what they would run."""

import os
import subprocess
from pathlib import Path

LAUNCH = Path(__file__).parents[2] / "launch"
ODD = 'it\'s $(touch hit) `touch hit`; "x" *'
RECORD = 'printf "%s\\n" "$@" >> words'


def launch(folder, script, words, stand_ins, **variables):
    for name, body in stand_ins.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"#!/usr/bin/env bash\n{body}\n")
        (folder / name).chmod(0o755)
    environment = {"PATH": f"{folder}:{os.environ['PATH']}", **variables}
    job = subprocess.run(
        ["bash", LAUNCH / script, *words], cwd=folder, env=environment, check=False
    )
    assert not (folder / "hit").exists()
    return job.returncode, (folder / "words").read_text().splitlines()


def test_the_slurm_script_requeues_an_unfinished_run_and_no_other(tmp_path):
    slurm = {"SLURM_CPUS_PER_TASK": "2", "SLURM_JOB_ID": "7", "SLURM_NTASKS": "2"}
    for code, last in ((0, ["--workdir", ODD]), (2, ["--workdir", ODD]), (75, ["requeue", "7"])):
        stand_ins = {"srun": f"{RECORD}; exit {code}", "scontrol": RECORD}
        found, words = launch(tmp_path, "train.slurm", ["--workdir", ODD], stand_ins, **slurm)
        assert (found, words[-2:]) == (code, last)
    assert {"--config.devices.platform=gpu", "--config.devices.distributed=true"} < set(words)


def test_the_tpu_script_quotes_for_the_remote_shell(tmp_path):
    stand_ins = {
        "python3": "true",
        "gcloud": 'last="${*: -1}"; [[ "$5" != "my tpu" ]] || bash -c "${last#--command=}"',
        "kg-gcnr-env/bin/kg-gcnr": RECORD,
    }
    words = ["my tpu", "zone", "gs://data", f"gs://{ODD}", "--target", ODD]
    code, seen = launch(tmp_path, "tpu.sh", words, stand_ins)
    assert code == 0 and f"gs://{ODD}" in seen and seen[-2:] == ["--target", ODD]


def test_an_array_task_requeues_itself_alone(tmp_path):
    task = {"JOB_ID": "7", "TASK_ID": "3", "TASK_MIN": "1", "TASK_MAX": "3", "TASK_COUNT": "3"}
    slurm = {f"SLURM_ARRAY_{name}": value for name, value in task.items()}
    slurm |= {"SLURM_CPUS_PER_TASK": "2", "SLURM_JOB_ID": "7"}
    stand_ins = {"srun": "exit 75", "scontrol": RECORD}
    assert launch(tmp_path, "train.slurm", [], stand_ins, **slurm) == (75, ["requeue", "7_3"])
