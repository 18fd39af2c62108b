package replication

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/hashicorp/raft"

	"splav/buffer"
	pb "splav/replication/replicationpb"
	"splav/replication/wal"
)

// placeholder marks an entry whose data is the queue's next bundle.
var placeholder = []byte{1}

var errOwnSnapshots = errors.New("snapshots are taken and installed outside Raft")

// logStore shows the write-ahead log to Raft, without the entries' data: Raft
// would read far ahead and keep it all. The transport and the applier fetch the
// data by index. So GetLog never touches the disk, which matters, because Raft
// panics when it fails.
type logStore struct {
	*instance
	// configurations has the data that Raft does read, once, when it starts.
	configurations map[uint64][]byte
}

func newLogStore(in *instance, checkpoint uint64) (*logStore, error) {
	s := &logStore{instance: in, configurations: map[uint64][]byte{}}
	for index, last := checkpoint+1, in.log.Last().Index; index <= last; index++ {
		if entry, _ := in.log.Describe(index); raft.LogType(entry.Type) == raft.LogConfiguration {
			read, err := in.log.Read(index, index, 1)
			if err != nil {
				return nil, err
			}
			s.configurations[index] = slices.Clone(read.Entries[0].Data)
			read.Release()
		}
	}
	return s, nil
}

func (s *logStore) FirstIndex() (uint64, error) { return s.log.Base().Index, nil }
func (s *logStore) LastIndex() (uint64, error)  { return s.log.Last().Index, nil }

func (s *logStore) GetLog(index uint64, into *raft.Log) error {
	entry, ok := s.log.Describe(index)
	if !ok {
		return raft.ErrLogNotFound
	}
	*into = raft.Log{Index: index, Term: entry.Term, Type: raft.LogType(entry.Type)}
	if into.Type == raft.LogConfiguration {
		into.Data = s.configurations[index]
	}
	return nil
}

func (s *logStore) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

func (s *logStore) StoreLogs(entries []*raft.Log) error {
	_ = s.log.Err() // Bundles go on filling while the write before is under way.
	drafts := make([]wal.Draft, len(entries))
	var commands []*buffer.Buffer
	reign := s.reign.Load()
	proposed := 0
	for i, entry := range entries {
		drafts[i] = wal.Draft{Position: wal.Position{Index: entry.Index, Term: entry.Term}, Type: uint8(entry.Type)}
		if len(entry.Extensions) == 0 {
			drafts[i].Parts = [][]byte{entry.Data}
		} else if reign != nil && reign.term == entry.Term { // Otherwise it is left over, and stays empty.
			commands = append(commands, reign.queue.fill(&drafts[i])...)
			proposed++
		}
	}
	s.place(drafts, proposed > 0)
	var err error
	if proposed == len(entries) && len(s.voters()) > 1 {
		// The followers write while we do. Raft counts our copy at once, but cannot
		// commit on that alone, and the transport holds back their answers.
		err = s.log.AppendUnsynced(drafts, s.stop)
	} else {
		err = s.log.Append(drafts)
	}
	for _, command := range commands {
		command.Release()
	}
	if err != nil {
		s.stop(err)
	}
	return err
}

// DeleteRange is always of a conflicting tail, as Raft takes no snapshots.
func (s *logStore) DeleteRange(first, _ uint64) error {
	s.log.TruncateFrom(first)
	return nil
}

// voteStore keeps Raft's term and vote in the write-ahead log.
type voteStore struct {
	*instance
	// Raft sets a vote's term and then its candidate. A crash between the two
	// would give the old candidate a vote in the new term, so they are saved as one.
	nextVoteTerm uint64
}

const currentTermKey = "CurrentTerm"

func (s *voteStore) GetUint64(key []byte) (uint64, error) {
	if string(key) == currentTermKey {
		return s.log.Vote().CurrentTerm, nil
	}
	return s.log.Vote().Term, nil
}

func (s *voteStore) Get([]byte) ([]byte, error) {
	if candidate := s.log.Vote().Candidate; candidate != "" {
		return []byte(candidate), nil
	}
	return nil, nil
}

func (s *voteStore) SetUint64(key []byte, value uint64) error {
	if string(key) != currentTermKey {
		s.nextVoteTerm = value
	} else if vote := s.log.Vote(); vote.CurrentTerm != value {
		vote.CurrentTerm = value
		// An error would make Raft panic. The instance is stopped, and answers nobody from here on.
		_ = s.save(vote)
	}
	return nil
}

func (s *voteStore) Set(_, candidate []byte) error {
	return s.save(wal.Vote{CurrentTerm: s.log.Vote().CurrentTerm, Term: s.nextVoteTerm, Candidate: string(candidate)})
}

func (s *voteStore) save(vote wal.Vote) error {
	err := s.log.SaveVote(vote)
	if err != nil {
		s.stop(err)
	}
	return err
}

// snapshotStore shows Raft the latest checkpoint, to start from and to send to
// a follower that is behind the log.
type snapshotStore struct{ checkpoints *checkpointer }

func (s snapshotStore) List() ([]*raft.SnapshotMeta, error) {
	checkpoint := s.checkpoints.latest.Load()
	if checkpoint.Position.GetIndex() == 0 {
		return nil, nil
	}
	return []*raft.SnapshotMeta{describeCheckpoint(checkpoint)}, nil
}

// Open gives no content: the transport sends the checkpoint itself.
func (s snapshotStore) Open(string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	return describeCheckpoint(s.checkpoints.latest.Load()), io.NopCloser(new(bytes.Reader)), nil
}

func (snapshotStore) Create(raft.SnapshotVersion, uint64, uint64, raft.Configuration, uint64, raft.Transport) (raft.SnapshotSink, error) {
	return nil, errOwnSnapshots
}

func describeCheckpoint(checkpoint *pb.Checkpoint) *raft.SnapshotMeta {
	return &raft.SnapshotMeta{
		Version: raft.SnapshotVersionMax, Index: checkpoint.Position.GetIndex(), Term: checkpoint.Position.GetTerm(),
		Configuration: decodeServers(checkpoint.Servers), ConfigurationIndex: checkpoint.ServersIndex,
	}
}

func decodeServers(servers []*pb.Server) (configuration raft.Configuration) {
	for _, server := range servers {
		suffrage := raft.Nonvoter
		if server.Voter {
			suffrage = raft.Voter
		}
		configuration.Servers = append(configuration.Servers,
			raft.Server{Suffrage: suffrage, ID: raft.ServerID(server.Id), Address: raft.ServerAddress(server.Id)})
	}
	return configuration
}

func encodeServers(configuration raft.Configuration) (servers []*pb.Server) {
	for _, server := range configuration.Servers {
		servers = append(servers, &pb.Server{Id: string(server.ID), Voter: server.Suffrage == raft.Voter})
	}
	return servers
}
