"""BROKERS TOPIC GROUP COUNT: works until COUNT jobs are settled. See share_test.go."""

import sys

from confluent_kafka import AcknowledgeType, ShareConsumer

brokers, topic, group, left = sys.argv[1], sys.argv[2], sys.argv[3], int(sys.argv[4])
consumer = ShareConsumer({"bootstrap.servers": brokers, "group.id": group, "share.acknowledgement.mode": "explicit"})
consumer.subscribe([topic])
while left > 0:
    for job in consumer.poll(1.0):
        if job.error():
            sys.exit(str(job.error()))
        value = job.value().decode()
        print(f"{value}#{job.delivery_count()}")
        if value.startswith("flaky") and job.delivery_count() == 1:
            consumer.acknowledge(job, AcknowledgeType.RELEASE)
            continue
        consumer.acknowledge(job, AcknowledgeType.REJECT if value.startswith("poison") else AcknowledgeType.ACCEPT)
        left -= 1
    for refusal in consumer.commit_sync().values():
        if refusal:
            sys.exit(str(refusal))
consumer.close()
