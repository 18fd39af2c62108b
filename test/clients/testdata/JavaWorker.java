import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.AcknowledgeType;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.common.serialization.StringDeserializer;

// BROKERS TOPIC GROUP COUNT: works until COUNT jobs are settled. See share_test.go.
public class JavaWorker {
    public static void main(String[] args) {
        Map<String, Object> configs = Map.of(
            "bootstrap.servers", args[0], "group.id", args[2], "share.acknowledgement.mode", "explicit",
            "share.acquire.mode", System.getenv("ACQUIRE_MODE"), "max.poll.records", 7);
        try (var consumer = new KafkaShareConsumer<>(configs, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(args[1]));
            var renewed = new java.util.HashSet<String>();
            for (int left = Integer.parseInt(args[3]); left > 0; ) {
                for (var job : consumer.poll(Duration.ofSeconds(1))) {
                    int attempt = job.deliveryCount().orElseThrow();
                    if (job.value().startsWith("slow") && renewed.add(job.value())) {
                        consumer.acknowledge(job, AcknowledgeType.RENEW); // the next poll returns it again
                        continue;
                    }
                    System.out.println(job.value() + "#" + attempt);
                    if (job.value().startsWith("flaky") && attempt == 1) {
                        consumer.acknowledge(job, AcknowledgeType.RELEASE);
                        continue;
                    }
                    consumer.acknowledge(job, job.value().startsWith("poison") ? AcknowledgeType.REJECT : AcknowledgeType.ACCEPT);
                    left--;
                }
                consumer.commitSync().values().forEach(refusal -> refusal.ifPresent(e -> { throw e; }));
            }
        }
    }
}
