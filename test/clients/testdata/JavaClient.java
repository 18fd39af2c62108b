// The Java client, behind the commands described in program_test.go.

import java.io.*;
import java.time.Duration;
import java.util.*;
import java.util.concurrent.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.*;

public class JavaClient {
    private static final Duration POLL = Duration.ofMillis(200);
    private static final String GROUP_PROTOCOL = System.getenv().getOrDefault("GROUP_PROTOCOL", "classic");
    private static final BufferedReader INPUT = new BufferedReader(new InputStreamReader(System.in));

    public static void main(String[] args) throws Exception {
        var config = new HashMap<String, Object>(Map.of("bootstrap.servers", args[1]));
        switch (args[0]) {
            case "produce" -> produce(config, args[2]);
            case "consume" -> consume(config, args[2], args[3], Integer.parseInt(args[4]));
            case "cooperate" -> cooperate(config, args[2], args[3]);
            default -> throw new IllegalArgumentException(args[0]);
        }
    }

    static void produce(Map<String, Object> config, String topic) throws Exception {
        var byCodec = new LinkedHashMap<String, List<ProducerRecord<String, String>>>();
        INPUT.lines().map(line -> line.split("\t")).forEach(fields -> {
            var record = new ProducerRecord<>(topic, fields[1], fields[2]);
            record.headers().add("codec", fields[0].getBytes());
            byCodec.computeIfAbsent(fields[0], codec -> new ArrayList<>()).add(record);
        });
        for (var run : byCodec.entrySet()) {
            config.put("compression.type", run.getKey());
            try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
                for (var sent : run.getValue().stream().map(producer::send).toList()) {
                    sent.get();
                }
            }
        }
    }

    static KafkaConsumer<String, String> consumer(Map<String, Object> config, String group) {
        config.put("group.id", group);
        config.put("group.protocol", GROUP_PROTOCOL);
        config.put("auto.offset.reset", "earliest");
        return new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer());
    }

    static void consume(Map<String, Object> config, String topic, String group, int count) {
        try (var consumer = consumer(config, group)) {
            consumer.subscribe(List.of(topic));
            while (count > 0) {
                for (var record : consumer.poll(POLL)) {
                    var headers = new StringJoiner(",");
                    record.headers().forEach(header -> headers.add(header.key() + "=" + new String(header.value())));
                    System.out.printf("%d\t%d\t%s\t%s\t%s%n", record.partition(), record.offset(), record.key(), record.value(), headers);
                    count--;
                }
            }
            consumer.commitSync();
        }
    }

    static void cooperate(Map<String, Object> config, String topic, String group) {
        if (GROUP_PROTOCOL.equals("classic")) {
            config.put("partition.assignment.strategy", CooperativeStickyAssignor.class.getName());
        }
        var inputEnded = CompletableFuture.runAsync(() -> INPUT.lines().count());
        try (var consumer = consumer(config, group)) {
            consumer.subscribe(List.of(topic), new ConsumerRebalanceListener() {
                public void onPartitionsAssigned(Collection<TopicPartition> moved) { report("assigned", moved); }
                public void onPartitionsRevoked(Collection<TopicPartition> moved) { report("revoked", moved); }
                public void onPartitionsLost(Collection<TopicPartition> moved) { report("lost", moved); }
            });
            while (!inputEnded.isDone()) {
                consumer.poll(POLL);
            }
        }
    }

    static void report(String event, Collection<TopicPartition> moved) {
        moved.forEach(partition -> System.out.println(event + " " + partition.partition()));
    }
}
