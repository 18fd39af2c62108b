package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	amqp "github.com/rabbitmq/amqp091-go"

	"splav/bench"
)

// jobsPerAcknowledgement spares the broker a command for each job, as share consumers do.
const jobsPerAcknowledgement = 100

// quorumQueue is reached through its leader, as a Kafka client reaches a partition.
type quorumQueue struct {
	url, name   string
	sender      *amqp.Connection
	channel     *amqp.Channel
	unconfirmed []*amqp.DeferredConfirmation
}

func url(address string) string { return "amqp://guest:guest@" + address + "/" }

// declare makes a queue with a replica on every node, led by the first.
func declare(addresses []string, name string) (q *quorumQueue, err error) {
	q = &quorumQueue{url: url(addresses[0]), name: name}
	if q.sender, err = amqp.Dial(q.url); err != nil {
		return nil, err
	}
	if q.channel, err = q.sender.Channel(); err != nil {
		return nil, err
	}
	arguments := amqp.Table{"x-queue-type": "quorum", "x-quorum-initial-group-size": len(addresses), "x-queue-leader-locator": "client-local"}
	const durable = true
	if _, err := q.channel.QueueDeclare(name, durable, false, false, false, arguments); err != nil {
		return nil, err
	}
	for _, address := range addresses[1:] {
		if err := findQueue(address, name); err != nil {
			return nil, fmt.Errorf("the node at %s is not in the cluster: %w", address, err)
		}
	}
	return q, q.channel.Confirm(false)
}

func findQueue(address, name string) error {
	connection, err := amqp.Dial(url(address))
	if err != nil {
		return err
	}
	defer connection.Close()
	channel, err := connection.Channel()
	if err == nil {
		_, err = channel.QueueDeclarePassive(name, true, false, false, false, nil)
	}
	return err
}

func (q *quorumQueue) delete() error {
	_, err := q.channel.QueueDelete(q.name, false, false, false)
	return errors.Join(err, q.sender.Close())
}

func (q *quorumQueue) Send(ctx context.Context, id uint64, body []byte) error {
	job := amqp.Publishing{DeliveryMode: amqp.Persistent, MessageId: strconv.FormatUint(id, 10), Body: body}
	confirmation, err := q.channel.PublishWithDeferredConfirmWithContext(ctx, "", q.name, false, false, job)
	if err != nil {
		return err
	}
	q.unconfirmed = append(q.unconfirmed, confirmation)
	for len(q.unconfirmed) > 0 && q.unconfirmed[0].Acked() {
		q.unconfirmed = q.unconfirmed[1:]
	}
	return nil
}

func (q *quorumQueue) Flush(ctx context.Context) error {
	for _, confirmation := range q.unconfirmed {
		if confirmed, err := confirmation.WaitContext(ctx); !confirmed {
			return errors.Join(errors.New("a job was not confirmed"), err)
		}
	}
	q.unconfirmed = nil
	return nil
}

func (q *quorumQueue) Work(ctx context.Context, visit func(id uint64, body []byte)) error {
	connection, err := amqp.Dial(q.url)
	if err != nil {
		return err
	}
	defer connection.Close()
	channel, err := connection.Channel()
	if err != nil {
		return err
	}
	if err := channel.Qos(bench.JobsPerWorker, 0, false); err != nil {
		return err
	}
	jobs, err := channel.ConsumeWithContext(ctx, q.name, "", false, false, false, false, nil)
	if err != nil {
		return err
	}
	for job := range jobs {
		id, err := strconv.ParseUint(job.MessageId, 10, 64)
		if err != nil {
			return err
		}
		visit(id, job.Body)
		if job.DeliveryTag%jobsPerAcknowledgement == 0 {
			const withAllEarlier = true
			if err := job.Ack(withAllEarlier); err != nil {
				return err
			}
		}
	}
	if ctx.Err() == nil {
		return errors.New("the broker ended a worker's subscription")
	}
	return nil
}
