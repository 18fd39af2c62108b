"""confluent-kafka's serializers, behind the commands described in schemas_test.go."""

import json
import sys

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.serialization import MessageField, SerializationContext

command, brokers, url, topic, kind = sys.argv[1:]
registry = SchemaRegistryClient({"url": url})
context = SerializationContext(topic, MessageField.VALUE)


def avro():
    from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer

    fields = [{"name": "item", "type": "string"}, {"name": "count", "type": "int"}]
    schema = json.dumps({"type": "record", "name": "shop.Order", "fields": fields})
    return dict, AvroSerializer(registry, schema), AvroDeserializer(registry)


def json_schema():
    from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer

    properties = {"item": {"type": "string"}, "count": {"type": "integer"}}
    schema = json.dumps({"title": "Order", "type": "object", "properties": properties})
    return dict, JSONSerializer(schema, registry), JSONDeserializer(None, schema_registry_client=registry)


def protobuf():
    from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

    # What protoc would generate. The import makes the serializer register a reference.
    pool = descriptor_pool.Default()
    for text in (
        'name: "shop/note.proto" package: "shop" syntax: "proto3" message_type { name: "Note" }',
        """name: "order.proto" package: "shop" syntax: "proto3" dependency: "shop/note.proto"
        message_type { name: "Order"
          field { name: "item" number: 1 label: LABEL_OPTIONAL type: TYPE_STRING }
          field { name: "count" number: 2 label: LABEL_OPTIONAL type: TYPE_INT32 }
          field { name: "note" number: 3 label: LABEL_OPTIONAL type: TYPE_MESSAGE type_name: ".shop.Note" } }""",
    ):
        pool.AddSerializedFile(text_format.Parse(text, descriptor_pb2.FileDescriptorProto()).SerializeToString())
    order = message_factory.GetMessageClass(pool.FindMessageTypeByName("shop.Order"))
    deserializer = ProtobufDeserializer(order, schema_registry_client=registry)

    def deserialize(data, context):
        message = deserializer(data, context)
        return {"item": message.item, "count": message.count}

    return order, ProtobufSerializer(order, registry), deserialize


make, serialize, deserialize = {"AVRO": avro, "JSON": json_schema, "PROTOBUF": protobuf}[kind]()
if command == "write":
    errors = []
    producer = Producer({"bootstrap.servers": brokers})
    producer.produce(topic, serialize(make(item="tea", count=2), context), on_delivery=lambda error, _: errors.append(error))
    producer.flush()
    assert errors == [None], errors
else:
    consumer = Consumer({"bootstrap.servers": brokers, "group.id": topic, "enable.auto.commit": False})
    consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
    for record in consumer.consume(2):
        order = deserialize(record.value(), context)
        print(order["item"], order["count"])
    consumer.close()
