package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"splav/backup"
	"splav/console"
	"splav/disk"
)

type backupReport struct {
	File string `json:"file"`
	backup.Summary
}

func (b backupReport) describe() string {
	return fmt.Sprintf("%s in %s of cluster %s, as of %s (%s)",
		count(b.Topics, "topic"), count(b.Partitions, "partition"), b.ClusterID, moment(b.Taken), count(b.Bytes, "byte"))
}

func (b backupReport) print(p *page) { p.line(fmt.Sprintf("Wrote %s: %s.", b.File, b.describe())) }

func newBackupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "backup FILE", Short: "Write a consistent copy of a running cluster to a new file", Args: arguments(1, 1),
		Long: `Write a consistent copy of a running cluster to a new file: records, committed offsets,
queues, schemas, configs, users and ACLs. The file appears only once it is whole and
verified. Compaction, retention and moves wait while the backup runs.`,
		Example: "  splav backup monday.splav",
	}
	flags := addClientFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if _, err := os.Lstat(args[0]); !errors.Is(err, fs.ErrNotExist) {
			return errors.Join(err, fmt.Errorf("%s is in the way; a backup replaces no file", args[0]))
		}
		api, err := flags.connectAPI(cmd.Context())
		if err != nil {
			return err
		}
		stream, err := api.stream(cmd.Context(), console.BackupPath, nil)
		if err != nil {
			return err
		}
		defer stream.Close()
		summary, err := saveBackup(stream, args[0])
		if err != nil {
			return orInterrupted(cmd.Context(), err)
		}
		return printReport(cmd.OutOrStdout(), backupReport{args[0], summary}, flags.json)
	}
	return cmd
}

// saveBackup makes a file that only its owner can read, since it holds password verifiers.
func saveBackup(stream io.Reader, name string) (backup.Summary, error) {
	partial, err := os.CreateTemp(filepath.Dir(name), filepath.Base(name)+".partial-")
	if err != nil {
		return backup.Summary{}, fmt.Errorf("cannot write to the directory %s: %w", filepath.Dir(name), errors.Unwrap(err))
	}
	defer os.Remove(partial.Name())
	summary, err := backup.Verify(io.TeeReader(stream, partial))
	if err == nil {
		err = partial.Sync()
	}
	if err = errors.Join(err, partial.Close()); err == nil {
		err = os.Rename(partial.Name(), name)
	}
	if err != nil {
		return summary, err
	}
	return summary, disk.OS.SyncDir(filepath.Dir(name))
}

type restoreReport struct {
	backupReport
	Executed bool `json:"executed"`
}

func (r restoreReport) print(p *page) {
	if r.Executed {
		p.line(fmt.Sprintf("Restored %s.", r.describe()))
		return
	}
	p.line(fmt.Sprintf("%s is sound, and the cluster can take it.", r.File))
	p.line(fmt.Sprintf("Would restore %s.", r.describe()))
	p.line("Transactions that were open are aborted. Restart all clients afterwards.")
	p.line(executeHint)
}

func newRestoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "restore FILE", Short: "Fill a new cluster from a backup", Args: arguments(1, 1),
		Long: `Fill a new, running cluster of any size from a backup. The file is verified first, and
clients see all of it or nothing. Transactions that were open are aborted, and leader
epochs and producer ids jump ahead. Users and configs that the cluster has are kept.`,
		Example: `  splav restore monday.splav
  splav restore monday.splav --execute`,
	}
	flags, execute := addClientFlags(cmd), addExecuteFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		file, err := os.Open(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		summary, err := backup.Verify(file)
		if err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
		api, err := flags.connectAPI(cmd.Context())
		if err == nil {
			err = api.upload(cmd.Context(), console.RestoreCheckPath, io.NewSectionReader(file, 0, summary.HeaderBytes))
		}
		if err == nil && *execute {
			err = api.upload(cmd.Context(), console.RestorePath, io.NewSectionReader(file, 0, summary.Bytes))
		}
		if err != nil {
			return err
		}
		return printReport(cmd.OutOrStdout(), restoreReport{backupReport{args[0], summary}, *execute}, flags.json)
	}
	return cmd
}

func (c *apiClient) upload(ctx context.Context, path string, body io.Reader) error {
	reply, err := c.stream(ctx, path, body)
	if err != nil {
		return err
	}
	return reply.Close()
}

// stream is callAPI for bodies of any size that are not JSON.
func (c *apiClient) stream(ctx context.Context, path string, body io.Reader) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url+path, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/octet-stream")
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response.Body, nil
	}
	defer response.Body.Close()
	refused := &console.Error{Status: response.StatusCode}
	if json.NewDecoder(io.LimitReader(response.Body, maxAPIReplyBytes)).Decode(refused) != nil || refused.Message == "" {
		refused.Message = c.url + " answered " + response.Status
	}
	return nil, refused
}
