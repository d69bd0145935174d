package cli

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/mcp/client"
	"github.com/sluice/sluice/mcp/narrow"
)

func isTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

// splitContent returns the blocks of a result that hold bytes, or a gateway's link to bytes, and the others.
func splitContent(result []byte) (files []gjson.Result, others []string) {
	for _, block := range gjson.GetBytes(result, "content").Array() {
		if narrow.Base64Of(block).Exists() || strings.HasPrefix(block.Get("uri").Str, narrow.LinkPrefix) {
			files = append(files, block)
		} else {
			others = append(others, block.Raw)
		}
	}
	return files, others
}

// writeFile writes the one file of a result to standard output, and what the other blocks say to standard error.
func writeFile(ctx context.Context, cmd *cobra.Command, session *client.Client, files []gjson.Result, others []string) error {
	if len(files) > 1 {
		return fmt.Errorf("the call succeeded, but its result holds %d files and standard output takes one; --json prints them all", len(files))
	}
	encoded := narrow.Base64Of(files[0])
	if !encoded.Exists() {
		read, err := session.Read(ctx, files[0].Get("uri").Str)
		if err != nil {
			return fmt.Errorf("the call succeeded, but the file that it links to cannot be read: %w", err)
		}
		encoded = gjson.GetBytes(read, "contents.0.blob")
	}
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded.Str, "=\r\n"))
	if err != nil || encoded.Type != gjson.String {
		return errors.New("the call succeeded, but the file in its result is not base64")
	}
	if others != nil {
		fmt.Fprintln(cmd.ErrOrStderr(), client.Text([]byte(`{"content":[`+strings.Join(others, ",")+`]}`)))
	}
	_, err = cmd.OutOrStdout().Write(data)
	return err
}
