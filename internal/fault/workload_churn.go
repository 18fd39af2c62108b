package fault

import (
	"context"
	"fmt"
	"math/rand/v2"
)

// topicChurn keeps replacing two topics by new ones of the same names. The audit
// finds a topic that is lost or back, and a record that outlived its topic.
func topicChurn(_ context.Context, t *Trial) error {
	t.Expect("topics created")
	t.GoWrite("churn", func(ctx context.Context, random *rand.Rand) error {
		client := t.NewClient()
		defer client.Close()
		var live [2]*Topic
		for n := 0; n == 0 || t.Rest(random, 10); n++ {
			slot := n % len(live)
			if old := live[slot]; old != nil {
				if err := t.DeleteTopic(ctx, client, old.ID); err != nil {
					return err
				}
				t.Count("topics deleted", 1)
			}
			live[slot] = &Topic{Name: t.Name(fmt.Sprint("churn", slot)), Partitions: 2}
			if err := t.CreateTopic(ctx, client, live[slot]); err != nil {
				return err
			}
			t.Count("topics created", 1)
			for _, node := range t.reach {
				t.writeOnce(ctx, client.Node(node), live[slot], random, fmt.Sprint("churn", node), n)
			}
		}
		return nil
	})
	return nil
}
