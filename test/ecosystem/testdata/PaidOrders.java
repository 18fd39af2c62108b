import java.time.Duration;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.*;
import org.apache.kafka.streams.kstream.*;
import org.apache.kafka.streams.processor.StateRestoreListener;

/** Joins orders with their payments, and counts each customer's. Arguments: BROKERS STATE_DIR. */
public class PaidOrders implements StateRestoreListener {
    public static void main(String[] args) {
        var builder = new StreamsBuilder();
        KStream<String, String> paid = builder.<String, String>stream("orders").join(
            builder.<String, String>stream("payments"),
            (customer, payment) -> customer,
            JoinWindows.ofTimeDifferenceAndGrace(Duration.ofHours(1), Duration.ofHours(1)),
            StreamJoined.as("unpaid"));
        paid.to("paid");
        paid.groupBy((order, customer) -> customer)
            .count(Materialized.as("counts"))
            .toStream()
            .mapValues(count -> count.toString())
            .to("counts");

        var config = new Properties();
        config.putAll(Map.of(
            "application.id", "paid-orders",
            "bootstrap.servers", args[0],
            "state.dir", args[1],
            "processing.guarantee", "exactly_once_v2",
            "default.key.serde", Serdes.StringSerde.class,
            "default.value.serde", Serdes.StringSerde.class,
            "statestore.cache.max.bytes", 0, // every count is written, so a repeat would show
            "commit.interval.ms", 1000,
            "session.timeout.ms", 10000));
        var streams = new KafkaStreams(builder.build(), config);
        streams.setGlobalStateRestoreListener(new PaidOrders());
        streams.setStateListener((state, before) -> {
            if (state == KafkaStreams.State.ERROR) Runtime.getRuntime().halt(1);
        });
        streams.start();
    }

    public void onRestoreStart(TopicPartition changelog, String store, long start, long end) {}

    public void onBatchRestored(TopicPartition changelog, String store, long end, long records) {}

    public void onRestoreEnd(TopicPartition changelog, String store, long records) {
        if (records > 0) System.out.println("restored " + store + " from " + records + " records");
    }
}
