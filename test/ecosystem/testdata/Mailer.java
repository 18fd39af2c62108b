package shop;

import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.kafka.annotation.*;
import org.springframework.kafka.core.KafkaTemplate;

/** Fails on each mail as many times as its value says, and reports each try to the topic "tries". */
@SpringBootApplication(proxyBeanMethods = false)
public class Mailer {
    private final KafkaTemplate<String, String> template;

    Mailer(KafkaTemplate<String, String> template) {
        this.template = template;
    }

    public static void main(String[] args) {
        SpringApplication.run(Mailer.class, args);
    }

    @RetryableTopic(attempts = "3", backOff = @BackOff(delay = 500, multiplier = 2))
    @KafkaListener(topics = "mail", groupId = "mailer")
    void send(ConsumerRecord<String, String> mail) {
        report(mail);
        int failed = java.util.List.of("mail", "mail-retry-500", "mail-retry-1000").indexOf(mail.topic());
        if (failed < Integer.parseInt(mail.value())) throw new IllegalStateException("mailbox full");
    }

    @DltHandler
    void report(ConsumerRecord<String, String> mail) {
        template.send("tries", mail.key(), mail.topic()).join();
    }
}
