"""Reaching a Kafka cluster, real or embedded, and managing its topics."""

import logging
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Final

from confluent_kafka import KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from newsreel.errors import InputError, NewsreelError
from newsreel_broker.embedded import EmbeddedBroker
from newsreel_broker.runs import belongs_to, check_name
from newsreel_broker.security import Security, read_security

CONNECT_SECONDS: Final = 10
REQUEST_SECONDS: Final = 30
# How long a replay under way waits for a broker that has gone.
BROKER_PATIENCE: Final = 300

# librdkafka's own log repeats itself many times a second. What matters in it arrives as errors too.
_client_log = logging.getLogger("librdkafka")
_client_log.addHandler(logging.NullHandler())
_client_log.propagate = False


class BrokerError(NewsreelError):
    """The broker cannot be reached, or refused a request."""


@contextmanager
def broker_errors(doing: str) -> Iterator[None]:
    try:
        yield
    except KafkaException as error:
        raise BrokerError(f"cannot {doing}: {error.args[0].str()}") from error


class Cluster:
    def __init__(
        self, address: str, config_file: Path | None = None, embedded: EmbeddedBroker | None = None
    ) -> None:
        if not all(re.fullmatch(r"([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}", one) for one in address.split(",")):
            raise InputError("a broker is given as HOST:PORT, or as several of those with commas between")
        self.address = address
        self.config_file = config_file
        self.security = read_security(config_file) if config_file else Security()
        self.own_broker = embedded
        self._last_error: KafkaError | None = None
        config = self.client_config()
        config["error_cb"] = self._note_error
        with broker_errors("set up a Kafka client"):
            self._admin = AdminClient(config)

    @property
    def embedded(self) -> bool:
        return self.own_broker is not None

    def client_config(self) -> dict[str, Any]:
        return {
            "bootstrap.servers": self.address,
            "client.id": "newsreel",
            "allow.auto.create.topics": False,
            "enable.metrics.push": False,
            "socket.nagle.disable": True,
            "reconnect.backoff.max.ms": 1000,
            "logger": _client_log,
            **self.security.properties,
        }

    def topics(self, seconds: float = CONNECT_SECONDS) -> dict[str, int]:
        """Every topic that is ready, with its number of partitions."""
        deadline = time.monotonic() + seconds
        while True:
            try:
                found = self._admin.list_topics(timeout=2).topics
            except KafkaException:
                self._admin.poll(0)
                self._give_up_if_hopeless(deadline)
                continue
            self._last_error = None
            return {
                name: len(topic.partitions)
                for name, topic in found.items()
                if topic.partitions and all(partition.leader >= 0 for partition in topic.partitions.values())
            }

    def answers(self) -> bool:
        try:
            self.topics(seconds=0)
        except BrokerError:
            return False
        return True

    def create_topics(self, configs: Mapping[str, dict[str, str]], partitions: int) -> None:
        """Create those that are missing, and wait until all can be used."""
        missing = configs.keys() - self.topics().keys()
        if self.own_broker:
            for name in missing:
                self.own_broker.create_topic(name, partitions)
        elif missing:
            wanted = [NewTopic(name, partitions, config=configs[name]) for name in missing]
            for name, created in self._admin.create_topics(wanted, request_timeout=REQUEST_SECONDS).items():
                failure = created.exception()
                if failure and failure.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                    raise BrokerError(f"cannot create the topic {name}: {failure.args[0].str()}")
        deadline = time.monotonic() + REQUEST_SECONDS
        while not configs.keys() <= (found := self.topics()).keys():
            if time.monotonic() > deadline:
                raise BrokerError(f"the topics {', '.join(configs.keys() - found.keys())} have no leader")
            time.sleep(0.02)
        for name in configs:
            if found[name] != partitions:
                raise NewsreelError(f"the topic {name} has {found[name]} partitions, not {partitions}")

    def offsets(self, partitions: Iterable[tuple[str, int]], *, latest: bool) -> dict[tuple[str, int], int]:
        """The first offset that each partition still holds, or the one that its next message will get."""
        spec = OffsetSpec.latest() if latest else OffsetSpec.earliest()  # type: ignore[no-untyped-call]
        request = {TopicPartition(*partition): spec for partition in partitions}
        with broker_errors("look up offsets"):
            answers = self._admin.list_offsets(request, request_timeout=5) if request else {}
            return {(one.topic, one.partition): answer.result().offset for one, answer in answers.items()}

    def delete_run(self, run_name: str) -> list[str]:
        """Delete a run's topics and consumer groups, and return the topics' names."""
        check_name(run_name)
        topics = sorted(name for name in self.topics() if belongs_to(run_name, name))
        if not topics:
            return []
        with broker_errors(f"delete the run {run_name}"):
            for deleted in self._admin.delete_topics(topics, request_timeout=REQUEST_SECONDS).values():
                deleted.result()
            listed = self._admin.list_consumer_groups(request_timeout=REQUEST_SECONDS).result().valid
        if groups := [group.group_id for group in listed if belongs_to(run_name, group.group_id)]:
            for deleted in self._admin.delete_consumer_groups(
                groups, request_timeout=REQUEST_SECONDS
            ).values():
                # A group that still has members is refused. Kafka removes it once they have gone.
                deleted.exception()
        return topics

    def _note_error(self, error: KafkaError) -> None:
        # A refusal is followed by lost connections, which say less.
        refused = self._last_error and self._last_error.code() in (
            KafkaError._AUTHENTICATION,
            KafkaError._SSL,
        )
        if not refused and error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._last_error = error

    def _give_up_if_hopeless(self, deadline: float) -> None:
        error, cause = self._last_error, self._last_error.str() if self._last_error else "it does not answer"
        if error and error.code() == KafkaError._AUTHENTICATION:
            raise BrokerError(f"the broker at {self.address} refused the login: {cause}")
        if time.monotonic() > deadline:
            raise BrokerError(f"cannot reach a Kafka broker at {self.address}: {cause}")


@contextmanager
def open_cluster(address: str | None, config_file: Path | None = None) -> Iterator[Cluster]:
    """The cluster at this address, once it has answered. Without an address, an embedded one."""
    if address is not None:
        cluster = Cluster(address, config_file)
        cluster.topics()
        yield cluster
    elif config_file is not None:
        raise InputError("--kafka-config needs --broker: the embedded broker takes no settings")
    else:
        with closing(EmbeddedBroker()) as broker:
            yield Cluster(broker.address, embedded=broker)
