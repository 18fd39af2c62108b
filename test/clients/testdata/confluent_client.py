"""confluent-kafka, behind the commands described in program_test.go."""

import itertools
import os
import select
import sys

from confluent_kafka import Consumer, KafkaException, Producer

GROUP_PROTOCOL = os.environ.get("GROUP_PROTOCOL", "classic")


def raise_failure(error, _message):
    if error:
        raise KafkaException(error)


def produce(brokers, topic):
    lines = (line.rstrip("\n").split("\t") for line in sys.stdin)
    for codec, run in itertools.groupby(lines, key=lambda fields: fields[0]):
        producer = Producer({"bootstrap.servers": brokers, "compression.type": codec})
        for _, key, value in run:
            producer.produce(topic, key=key, value=value, headers={"codec": codec}, on_delivery=raise_failure)
        producer.flush()


def new_consumer(brokers, group, **more):
    more["group.protocol"] = GROUP_PROTOCOL
    return Consumer({"bootstrap.servers": brokers, "group.id": group, "auto.offset.reset": "earliest", **more})


def consume(brokers, topic, group, count):
    consumer = new_consumer(brokers, group)
    consumer.subscribe([topic])
    for _ in range(int(count)):
        message = consumer.poll()
        raise_failure(message.error(), message)
        headers = ",".join(f"{name}={value.decode()}" for name, value in message.headers())
        print(message.partition(), message.offset(), message.key().decode(), message.value().decode(), headers, sep="\t")
    consumer.close()  # commits


def cooperate(brokers, topic, group):
    def report(event):
        def callback(_consumer, moved):
            for partition in moved:
                print(event, partition.partition, flush=True)

        return callback

    assignor = {"partition.assignment.strategy": "cooperative-sticky"} if GROUP_PROTOCOL == "classic" else {}
    consumer = new_consumer(brokers, group, **assignor)
    consumer.subscribe([topic], on_assign=report("assigned"), on_revoke=report("revoked"), on_lost=report("lost"))
    while not select.select([sys.stdin], [], [], 0)[0]:
        consumer.poll(0.2)
    consumer.close()


{"produce": produce, "consume": consume, "cooperate": cooperate}[sys.argv[1]](*sys.argv[2:])
