package clients

import (
	"context"
	"fmt"
	"strings"
)

// kcat is Debian's, whose old librdkafka decides from the advertised version
// ranges whether to compress at all.
type kcat struct{}

func (kcat) run(ctx context.Context, j job, input string, args ...string) (string, error) {
	cmd, err := installed(ctx, "kcat", append([]string{"-b", j.bootstrap()}, args...)...)
	if err != nil {
		return "", err
	}
	return output(cmd, input)
}

func (k kcat) produce(ctx context.Context, j job, messages []message) error {
	for _, run := range byCodec(messages) {
		var input strings.Builder
		for _, m := range run {
			fmt.Fprintf(&input, "%s:%s\n", m.Key, m.Value)
		}
		codec := run[0].Codec
		if _, err := k.run(ctx, j, input.String(), "-P", "-t", j.topic, "-K:", "-z", codec, "-H", codecHeader+"="+codec); err != nil {
			return err
		}
	}
	return nil
}

func (k kcat) consume(ctx context.Context, j job, count int) ([]record, error) {
	printed, err := k.run(ctx, j, "", "-G", j.group, "-X", "auto.offset.reset=earliest",
		"-c", fmt.Sprint(count), "-f", `%p\t%o\t%k\t%s\t%h\n`, j.topic)
	if err != nil {
		return nil, err
	}
	return parseRecords(printed)
}
