"""Runs on Apache Kafka under a seeded random mix of faults, each compared with an undisturbed run.

python -m tests.integration.random_faults --runs 50
"""

import random
import signal
import sys
import tempfile
import time
from pathlib import Path

import click

from tests.integration.kafka import running_kafka
from tests.integration.rig import Rig, Sample
from tests.processes import wait_until


class Mix:
    """The seed decides the run's shape, the faults, and the share of the log at which each strikes."""

    def __init__(self, rig, seed, outage):
        self._rig, self._outage = rig, outage
        self._chance = chance = random.Random(seed)
        self._groups = chance.choice([1, 1, 2])
        self._shape = ["--partitions", chance.choice([1, 2, 4, 7]), "--groups", self._groups]
        self._workers = {group: [] for group in range(1, self._groups + 1)}
        self.story = [" ".join(map(str, self._shape))]

    def play(self):
        chance, rig = self._chance, self._rig
        for number in range(max(chance.choice([1, 2, 4]), self._groups)):
            self._add_worker(number % self._groups + 1)
        rig.allow(0)
        self._start_producer()
        faults = [self.kill_worker, self.kill_producer, self.join, self.leave, self.freeze, self.intrude]
        for share in sorted(chance.uniform(0, 0.8) for _ in range(4)):
            fault = chance.choices([*faults, self.stop_broker], [4, 3, 2, 2, 1, 1, 1])[0]
            group = chance.randint(1, self._groups)
            rig.allow(share + 0.15)
            rig.wait_for_share(share)
            self.story.append(fault.__name__)
            fault(group)
        rig.assert_undisturbed()

    def kill_worker(self, group):
        self._take_worker(group).kill()
        self._add_worker(group)

    def kill_producer(self, _):
        self._rig.producer.kill()
        self._start_producer()

    def join(self, group):
        self._add_worker(group)

    def leave(self, group):
        self._take_worker(group).process.terminate()
        if not self._workers[group]:
            self._add_worker(group)

    def freeze(self, group):
        """For longer than the session lasts."""
        worker = self._chance.choice(self._workers[group])
        worker.process.send_signal(signal.SIGSTOP)
        time.sleep(8)
        worker.process.send_signal(signal.SIGCONT)

    def intrude(self, group):
        self._rig.intrude(self._chance.choice(["views", "clicks", f"answers-{group}", "scores"]), b"foreign")

    def stop_broker(self, _):
        # A command that finds no broker at its start gives up, as it should. So all must be past that.
        for worker in (worker for workers in self._workers.values() for worker in workers):
            wait_until(lambda worker=worker: "Working on" in worker.output or not worker.running)
        self._rig.producer.wait_for("%")
        self._rig.kafka.stop()
        time.sleep(self._outage)
        self._rig.kafka.start()

    def _take_worker(self, group):
        return self._workers[group].pop(self._chance.randrange(len(self._workers[group])))

    def _add_worker(self, group):
        faults = self._some_of(["twice", "full_queue", "small_inbox"])
        self._workers[group].append(self._rig.worker("--group", group, faults=faults))

    def _start_producer(self):
        faults = self._some_of(["twice", "behind", "full_queue"])
        self._rig.produce(*self._shape, "--force", seconds=10, faults=faults)

    def _some_of(self, faults):
        return [fault for fault in faults if self._chance.random() < 0.25]


@click.command()
@click.option("--runs", default=50, show_default=True)
@click.option("--seed", default=0, show_default=True, help="Of the first run. The others count up from it.")
@click.option("--outage", default=60, show_default=True, help="Seconds for which the broker is stopped.")
def main(runs, seed, outage):
    identical = 0
    with running_kafka() as kafka, tempfile.TemporaryDirectory() as folder:
        sample = Sample(Path(folder))
        for number in range(seed, seed + runs):
            started = time.monotonic()
            with Rig(kafka, sample, f"mix-{number}", Path(folder) / f"out-{number}") as rig:
                mix = Mix(rig, number, outage)
                try:
                    mix.play()
                    verdict, identical = "identical", identical + 1
                except AssertionError as error:
                    verdict = f"FAILED {error}\n{rig.outputs()}"
                click.echo(
                    f"seed {number}, {time.monotonic() - started:.0f} s, {', '.join(mix.story)}: {verdict}"
                )
    click.echo(f"{identical} of {runs} runs identical")
    sys.exit(identical != runs)


if __name__ == "__main__":
    main()
