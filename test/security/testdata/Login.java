import java.io.FileReader;
import java.time.Duration;
import java.util.List;
import java.util.Properties;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Takes a token URL and client.properties files, and writes and reads a record with each. */
public class Login {
    public static void main(String[] args) throws Exception {
        System.setProperty("org.apache.kafka.sasl.oauthbearer.allowed.urls", args[0]);
        for (var file : List.of(args).subList(1, args.length)) {
            var properties = new Properties();
            properties.load(new FileReader(file));
            var name = properties.getProperty("client.id");
            try (var producer = new KafkaProducer<>(properties, new StringSerializer(), new StringSerializer())) {
                producer.send(new ProducerRecord<>(name, name)).get();
                System.out.println("read back " + readOne(properties, name));
                if (name.startsWith("BRIEF")) {
                    while (reauthentications(producer) == 0) {
                        producer.send(new ProducerRecord<>(name, name)).get();
                        Thread.sleep(50);
                    }
                    producer.send(new ProducerRecord<>(name, name)).get();
                    System.out.println("logged in again");
                }
            }
        }
    }

    static String readOne(Properties properties, String topic) {
        properties.put("group.id", topic);
        properties.put("auto.offset.reset", "earliest");
        try (var consumer = new KafkaConsumer<>(properties, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(topic));
            return consumer.poll(Duration.ofMinutes(2)).iterator().next().value();
        }
    }

    static double reauthentications(KafkaProducer<?, ?> producer) {
        return producer.metrics().entrySet().stream()
            .filter(metric -> metric.getKey().name().equals("successful-reauthentication-total"))
            .mapToDouble(metric -> (double) metric.getValue().metricValue()).sum();
    }
}
