package partition

import (
	"time"

	"splav/partition/partitionpb"
	"splav/settings"
)

// Config is a topic's configuration as the shard's leader resolved it. It travels
// in the shard's log, so replicas with different defaults still agree.
type Config = settings.Topic

func saveConfig(c *Config) *partitionpb.Config {
	return &partitionpb.Config{
		Delete:                 c.Delete,
		Compact:                c.Compact,
		RetentionNs:            int64(c.Retention),
		RetentionBytes:         c.RetentionBytes,
		SegmentBytes:           c.SegmentBytes,
		SegmentAgeNs:           int64(c.SegmentAge),
		MaxMessageBytes:        int64(c.MaxMessageBytes),
		MinInSyncReplicas:      int32(c.MinInSyncReplicas),
		LogAppendTime:          c.LogAppendTime,
		TimestampBeforeMaxNs:   int64(c.TimestampBeforeMax),
		TimestampAfterMaxNs:    int64(c.TimestampAfterMax),
		DeleteRetentionNs:      int64(c.DeleteRetention),
		MinCompactionLagNs:     int64(c.MinCompactionLag),
		MaxCompactionLagNs:     int64(c.MaxCompactionLag),
		MinCleanableDirtyRatio: c.MinCleanableDirtyRatio,
		Compression:            c.Compression,
		GzipLevel:              c.GzipLevel,
		Lz4Level:               c.LZ4Level,
		ZstdLevel:              c.ZstdLevel,
		Queue:                  c.Queue,
		MaxLength:              c.MaxLength,
		IdWindowNs:             int64(c.IDWindow),
		TakesDeadLetters:       c.TakesDeadLetters,
	}
}

func loadConfig(c *partitionpb.Config) *Config {
	return &Config{
		Delete:                 c.GetDelete(),
		Compact:                c.GetCompact(),
		Retention:              time.Duration(c.GetRetentionNs()),
		RetentionBytes:         c.GetRetentionBytes(),
		SegmentBytes:           c.GetSegmentBytes(),
		SegmentAge:             time.Duration(c.GetSegmentAgeNs()),
		MaxMessageBytes:        int(c.GetMaxMessageBytes()),
		MinInSyncReplicas:      int(c.GetMinInSyncReplicas()),
		LogAppendTime:          c.GetLogAppendTime(),
		TimestampBeforeMax:     time.Duration(c.GetTimestampBeforeMaxNs()),
		TimestampAfterMax:      time.Duration(c.GetTimestampAfterMaxNs()),
		DeleteRetention:        time.Duration(c.GetDeleteRetentionNs()),
		MinCompactionLag:       time.Duration(c.GetMinCompactionLagNs()),
		MaxCompactionLag:       time.Duration(c.GetMaxCompactionLagNs()),
		MinCleanableDirtyRatio: c.GetMinCleanableDirtyRatio(),
		Compression:            c.GetCompression(),
		GzipLevel:              c.GetGzipLevel(),
		LZ4Level:               c.GetLz4Level(),
		ZstdLevel:              c.GetZstdLevel(),
		Queue:                  c.GetQueue(),
		MaxLength:              c.GetMaxLength(),
		IDWindow:               time.Duration(c.GetIdWindowNs()),
		TakesDeadLetters:       c.GetTakesDeadLetters(),
	}
}
