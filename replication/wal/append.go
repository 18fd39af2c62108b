package wal

import (
	"fmt"

	"splav/buffer"
)

// unsynced is a write that readers can see before it is durable.
type unsynced struct {
	firstIndex uint64
	done       chan struct{}
	err        error
}

// Append durably adds entries that continue the log.
func (l *Log) Append(drafts []Draft) error {
	l.lockWriter()
	defer l.unlockWriter()
	last, err := l.appendAllButLast(drafts)
	if err != nil || last == nil {
		return err
	}
	return l.writeThenShow(last)
}

// AppendUnsynced returns as soon as the entries can be read. They are durable when
// AwaitSynced says so, and before any later write. If not, fail is called.
func (l *Log) AppendUnsynced(drafts []Draft, fail func(error)) error {
	l.lockWriter()
	last, err := l.appendAllButLast(drafts)
	if err != nil || last == nil {
		l.unlockWriter()
		return err
	}
	pending := &unsynced{firstIndex: last.frame.lastIndex + 1 - uint64(len(last.slots)), done: make(chan struct{})}
	last.frame.memory.holders.Add(1)
	memory := last.frame.memory
	l.show(last, pending)
	go func() {
		defer l.unlockWriter()
		defer close(pending.done)
		defer memory.letGo()
		if pending.err = l.writeOut(last); pending.err != nil {
			fail(pending.err)
		}
	}()
	return nil
}

// AwaitSynced returns once the entries through index are durable.
func (l *Log) AwaitSynced(index uint64) error {
	l.mu.Lock()
	pending := l.unsynced
	l.mu.Unlock()
	if pending == nil || index < pending.firstIndex {
		return nil
	}
	<-pending.done
	return pending.err
}

// outgoing is a frame of entries that has its place in a file.
type outgoing struct {
	frame *frame
	slots []slot
	split split
	// whole is the frame as readers see it, and stored as the file has it.
	whole, stored *buffer.Buffer
}

func (l *Log) appendAllButLast(drafts []Draft) (*outgoing, error) {
	for len(drafts) > 0 {
		count, bodyBytes := 0, firstIndexBytes
		for ; count < len(drafts); count++ {
			entryBytes := entryHeaderBytes + drafts[count].dataBytes()
			if count > 0 && bodyBytes+entryBytes > maxFrameBytes {
				break
			}
			bodyBytes += entryBytes
		}
		next, err := l.prepare(drafts[:count], bodyBytes)
		if drafts = drafts[count:]; err != nil || len(drafts) == 0 {
			return next, err
		}
		if err := l.writeThenShow(next); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

func (l *Log) prepare(drafts []Draft, bodyBytes int) (*outgoing, error) {
	if l.failed != nil {
		return nil, l.failed
	}
	if last := l.Last().Index; drafts[0].Index != last+1 {
		return nil, fmt.Errorf("entry %d does not follow entry %d", drafts[0].Index, last)
	}
	whole, body := newFrame(kindEntries, bodyBytes)
	body = order.AppendUint64(body, drafts[0].Index)
	at := &frame{wholeSize: len(whole.Bytes), lastIndex: drafts[len(drafts)-1].Index, memory: share(whole)}
	out := &outgoing{frame: at, slots: make([]slot, len(drafts)), whole: whole, stored: whole}
	for i := range drafts {
		start := frameHeaderBytes + len(body)
		body = drafts[i].appendTo(body)
		out.slots[i] = slot{drafts[i].Term, at, uint32(start), uint32(frameHeaderBytes + len(body)), drafts[i].Type}
	}
	if out.split = l.plan(drafts, out.slots, whole.Bytes); len(out.split.parts) > 0 {
		out.stored = out.split.frame(whole.Bytes, bodyBytes)
	}
	to, err := l.fileFor(len(out.stored.Bytes))
	if err != nil {
		return nil, err
	}
	at.file, at.offset, at.size = to, to.end, len(out.stored.Bytes)
	return out, nil
}

func (l *Log) writeThenShow(out *outgoing) error {
	if err := l.writeOut(out); err != nil {
		return err
	}
	l.show(out, nil)
	return nil
}

func (l *Log) writeOut(out *outgoing) error {
	return l.guardWrite(func() error {
		if out.stored != out.whole {
			defer out.stored.Release()
			if err := out.split.place(l.options); err != nil {
				return err
			}
		}
		return out.frame.file.append(out.stored.Bytes)
	})
}

func (l *Log) show(out *outgoing, pending *unsynced) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unsynced = pending
	l.slots = append(l.slots, out.slots...)
	l.cached = append(l.cached, out.frame)
	l.cachedBytes += out.frame.wholeSize
	l.writtenBytes += int64(out.frame.wholeSize)
	l.framedBytes += int64(out.frame.size)
	for l.cachedBytes > maxCachedBytes && len(l.cached) > 1 {
		l.evictOldest()
	}
}
