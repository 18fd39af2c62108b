package ecosystem

import (
	"fmt"
	"strings"
	"testing"
)

func TestSpringRetriesThroughTopicsAndThenGivesUp(t *testing.T) {
	s := newScene(t)
	s.createTopics(1, nil, "mail", "tries")
	// Spring creates all but the first.
	path := []string{"mail", "mail-retry-500", "mail-retry-1000", "mail-dlt"}
	for failures := range path {
		s.produce(record("mail", fmt.Sprint("fails-", failures), fmt.Sprint(failures)))
	}
	s.java(s.compile("spring", "Mailer.java"), "shop.Mailer", "--spring.kafka.bootstrap-servers="+s.bootstrap(),
		"--spring.kafka.consumer.auto-offset-reset=earliest", "--spring.main.banner-mode=off", "--logging.level.root=warn")

	tries := s.read("tries")
	tries.atLeast(1 + 2 + 3 + 4)
	s.drained("mailer", "mail")
	for _, topic := range path[1:] {
		s.drained("mailer"+strings.TrimPrefix(topic, "mail"), topic)
	}
	topicsByMail := map[string][]string{}
	for _, r := range tries.all() {
		topicsByMail[string(r.Key)] = append(topicsByMail[string(r.Key)], string(r.Value))
	}
	for failures := range path {
		mail := fmt.Sprint("fails-", failures)
		s.same("the topics that "+mail+" went through", path[:failures+1], topicsByMail[mail])
	}

	dead := s.read("mail-dlt").atLeast(1)
	s.same("the dead letters", []string{"3"}, values(dead))
	headers := map[string]string{}
	for _, header := range dead[0].Headers {
		headers[header.Key] += string(header.Value)
	}
	if !strings.Contains(headers["kafka_exception-message"], "mailbox full") || !strings.HasPrefix(headers["kafka_original-topic"], "mail") {
		t.Errorf("the dead letter does not tell its cause and origin: %.200q", headers)
	}
}
