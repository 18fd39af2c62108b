// @kafkajs/confluent-schema-registry, behind the commands described in schemas_test.go.

const { Kafka, logLevel } = require('kafkajs')
const { SchemaRegistry } = require('@kafkajs/confluent-schema-registry')

const [command, brokers, host, topic, type] = process.argv.slice(2)
const kafka = new Kafka({ brokers: brokers.split(','), logLevel: logLevel.NOTHING })
const registry = new SchemaRegistry({ host })

const schemas = {
  AVRO: JSON.stringify({
    type: 'record', namespace: 'shop', name: 'Order',
    fields: [{ name: 'item', type: 'string' }, { name: 'count', type: 'int' }],
  }),
  PROTOBUF: 'syntax = "proto3"; package shop; message Order { string item = 1; int32 count = 2; }',
  JSON: JSON.stringify({ type: 'object', properties: { item: { type: 'string' }, count: { type: 'integer' } } }),
}

async function write() {
  const { id } = await registry.register({ type, schema: schemas[type] }, { subject: `${topic}-value` })
  const producer = kafka.producer()
  await producer.connect()
  await producer.send({ topic, messages: [{ value: await registry.encode(id, { item: 'tea', count: 2 }) }] })
  await producer.disconnect()
}

async function read() {
  const consumer = kafka.consumer({ groupId: topic, maxWaitTimeInMs: 200 })
  await consumer.connect()
  await consumer.subscribe({ topic, fromBeginning: true })
  const values = []
  await new Promise((resolve) => consumer.run({ eachMessage: async ({ message }) => values.push(message.value) === 2 && resolve() }))
  await consumer.disconnect()
  for (const value of values) {
    const { item, count } = await registry.decode(value)
    console.log(item, String(count))
  }
}

;({ write, read })[command]().catch((error) => {
  console.error(error)
  process.exit(1)
})
