// KafkaJS, behind the commands described in program_test.go.

const fs = require('node:fs')
const { CompressionTypes, Kafka, logLevel } = require('kafkajs')

const [command, brokers, topic, groupId, count] = process.argv.slice(2)
// At the default level it logs to standard output, among the records.
const kafka = new Kafka({ brokers: brokers.split(','), logLevel: logLevel.WARN })

async function produce() {
  const lines = fs.readFileSync(0, 'utf8').trimEnd().split('\n').map((line) => line.split('\t'))
  const producer = kafka.producer()
  await producer.connect()
  for (const codec of new Set(lines.map(([codec]) => codec))) {
    await producer.send({
      topic,
      compression: { none: CompressionTypes.None, gzip: CompressionTypes.GZIP }[codec],
      messages: lines.filter((fields) => fields[0] === codec).map(([, key, value]) => ({ key, value, headers: { codec } })),
    })
  }
  await producer.disconnect()
}

async function consume() {
  const consumer = kafka.consumer({ groupId })
  await consumer.connect()
  await consumer.subscribe({ topics: [topic], fromBeginning: true })
  let left = Number(count)
  await new Promise((resolve, reject) => {
    consumer.on(consumer.events.CRASH, ({ payload }) => payload.restart || reject(payload.error))
    const eachMessage = async ({ partition, message }) => {
      const headers = Object.entries(message.headers).map(([name, value]) => `${name}=${value}`)
      console.log([partition, message.offset, message.key, message.value, headers.join(',')].join('\t'))
      if (--left === 0) resolve()
    }
    consumer.run({ eachMessage }).catch(reject)
  })
  await consumer.disconnect() // waits for the last commit
}

const commands = { produce, consume }
commands[command]().catch((error) => {
  console.error(error)
  process.exit(1)
})
