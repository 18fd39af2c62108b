"""kafka-python, behind the commands described in program_test.go."""

import itertools
import sys

from kafka import KafkaConsumer, KafkaProducer


def produce(brokers, topic):
    lines = (line.rstrip("\n").split("\t") for line in sys.stdin)
    for codec, run in itertools.groupby(lines, key=lambda fields: fields[0]):
        producer = KafkaProducer(bootstrap_servers=brokers.split(","), compression_type=None if codec == "none" else codec)
        futures = [
            producer.send(topic, key=key.encode(), value=value.encode(), headers=[("codec", codec.encode())])
            for _, key, value in run
        ]
        for future in futures:
            future.get()
        producer.close()


def consume(brokers, topic, group, count):
    consumer = KafkaConsumer(topic, bootstrap_servers=brokers.split(","), group_id=group, auto_offset_reset="earliest")
    for record in itertools.islice(consumer, int(count)):
        headers = ",".join(f"{name}={value.decode()}" for name, value in record.headers)
        print(record.partition, record.offset, record.key.decode(), record.value.decode(), headers, sep="\t")
    consumer.commit()
    consumer.close()


{"produce": produce, "consume": consume}[sys.argv[1]](*sys.argv[2:])
