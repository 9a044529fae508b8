"""Workers on Ray: one ComfyUI for each GPU of the cluster."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

from ..errors import AstadError
from .client import Outputs
from .worker import Job, Names, Worker

CHUNKS_PER_TASK = 4  # Reading and writing overlap with sampling only within a task.
RETRIES = 3


def run_on_ray(job: Job, chunks: Sequence[Names], on_chunk: Callable[[Names, Outputs], None]) -> None:
    try:
        import ray
    except ImportError:
        raise AstadError("--ray needs Ray. In this project's folder, run: pip install '.[cluster]'") from None

    with ray.init(address=job.args.ray, logging_level=logging.ERROR):
        gpus = int(ray.cluster_resources().get("GPU", 0))
        actor: Any = ray.remote(num_gpus=int(gpus > 0), num_cpus=1, max_restarts=-1, max_task_retries=RETRIES)(Worker)
        capacity = gpus or int(ray.cluster_resources()["CPU"])
        idle = [actor.remote(job) for _ in range(min(job.args.workers or gpus or 1, capacity))]
        # The first chunk goes alone, so that one worker starts the folder and builds the bank for all.
        tasks = [chunks[start : start + CHUNKS_PER_TASK] for start in range(1, len(chunks), CHUNKS_PER_TASK)][::-1]
        running = {idle[0].run.remote(chunks[:1]): (idle[0], chunks[:1])}
        workers, idle = idle, idle[1:]
        try:
            while running:
                (finished,), _ = ray.wait(list(running))
                ray.get(finished)
                worker, task = running.pop(finished)
                idle.insert(0, worker)
                for names in task:
                    on_chunk(names, {})
                while idle and tasks:
                    worker, task = idle.pop(), tasks.pop()
                    running[worker.run.remote(task)] = worker, task
            ray.get([worker.close.remote() for worker in workers])
        except ray.exceptions.RayTaskError as error:
            raise error.cause from None
        except ray.exceptions.RayActorError as error:
            raise AstadError(f"A Ray worker kept dying. Run the command again to resume. {error}") from None
