"""The hosts of one job: joining them through `jax.distributed`, and what they tell each other."""

import os
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from ml_collections import ConfigDict

from kg_gcnr_jax.errors import InputError


def join(devices: ConfigDict) -> None:
    """Waits for the other hosts, if any, and refuses another platform than the one asked for."""
    if devices.distributed and not jax.distributed.is_initialized():
        _initialise(devices)
    if devices.platform not in ("", found := jax.default_backend()):
        raise InputError(
            f"The config asks for a {devices.platform}, but JAX runs on the {found}.\n"
            "Install kg-gcnr[cuda] or kg-gcnr[tpu], and check the driver and JAX_PLATFORMS."
        )


def _initialise(devices: ConfigDict) -> None:
    jax.config.update("jax_enable_preemption_service", False)  # It would swallow SIGTERM.
    options: dict[str, Any] = {
        "heartbeat_timeout_seconds": devices.timeout,
        "shutdown_timeout_seconds": devices.timeout,
    }
    if devices.coordinator:
        options["cluster_detection_method"] = "deactivate"
        # JAX would listen on every interface.
        bound = os.environ.get("JAX_COORDINATOR_BIND_ADDRESS", devices.coordinator)
        options["coordinator_bind_address"] = bound
    named = (devices.coordinator, devices.hosts, devices.host) if devices.coordinator else ()
    try:
        jax.distributed.initialize(*named, **options)
    except (ValueError, RuntimeError) as error:
        raise InputError(
            f"The hosts could not join: {error}\n"
            "Outside Slurm and Cloud TPU, set devices.coordinator, devices.hosts and devices.host."
        ) from error


def is_first() -> bool:
    """The first host alone writes the logs and the model."""
    return jax.process_index() == 0


def gather(own: np.ndarray) -> np.ndarray:
    """[host, ...]: each host's array. All must call it, so it also waits for them."""
    if jax.process_count() == 1 or not own.size:
        return own[None]
    return np.asarray(multihost_utils.process_allgather(own))


def share(count: int) -> np.ndarray:
    """This host's stretch of `count` rows."""
    return np.array_split(np.arange(count), jax.process_count())[jax.process_index()]


def describe() -> str:
    devices, hosts = jax.devices(), jax.process_count()
    kinds = " and ".join(sorted({device.device_kind for device in devices}))
    return f"Devices: {len(devices)} x {kinds}{f', on {hosts} hosts' if hosts > 1 else ''}."
