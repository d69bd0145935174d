package narrow

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/mcp/internal/wire"
)

func image(size int) string {
	return `{"type":"image","mimeType":"image/png","data":"` + strings.Repeat("A", size) + `"}`
}

func TestBinaryContentGetsTheRoomThatTextLeaves(t *testing.T) {
	content := []string{image(600), wire.TextBlock(strings.Repeat("t", 400)), image(28), image(24)}
	got := narrowed(`{"content":[`+strings.Join(content, ",")+`]}`, MinSize)
	if kinds := got.Get("[content.#.type,content.2.size]").Raw; kinds != `[["image","text","resource_link","image"],21]` {
		t.Errorf("got %s", kinds)
	}
}

func TestLinksOfOneResultAreBounded(t *testing.T) {
	got := narrowed(`{"content":[`+strings.Repeat(image(2000)+",", maxLinks+1)+image(2000)+`]}`, MinSize).Get("content").Array()
	if len(got) != maxLinks+1 || !strings.Contains(got[maxLinks].Get("text").Str, "2 more files") {
		t.Errorf("%d blocks, ending in %s", len(got), got[len(got)-1].Raw)
	}
}

func TestADownloadExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var downloads Downloads
		uri := downloads.keep(owner{}, `""`, `"AAAA"`)
		if time.Sleep(downloadLifetime - time.Second); downloads.find(owner{}, uri) == nil {
			t.Error("it went early")
		}
		if time.Sleep(2 * time.Second); downloads.find(owner{}, uri) != nil || downloads.size != 0 || len(downloads.byOwner) != 0 {
			t.Errorf("it stayed, or its %d bytes did", downloads.size)
		}
	})
}

func TestDownloadsAreBoundedInBytes(t *testing.T) {
	var downloads Downloads
	defer downloads.Close()
	quiet, busy, blob := owner{caller: "quiet"}, owner{caller: "busy"}, strings.Repeat("A", 1<<20)
	kept, first, last := downloads.keep(quiet, `""`, blob), downloads.keep(busy, `""`, blob), ""
	for range 2 * maxDownloadBytes / len(blob) {
		last = downloads.keep(busy, `""`, blob)
	}
	if downloads.find(quiet, kept) == nil || downloads.find(busy, first) != nil || downloads.find(busy, last) == nil {
		t.Error("a busy caller should lose its own oldest downloads, and no others")
	}
	for i := range 2 * maxDownloadBytes / len(blob) {
		downloads.keep(owner{caller: fmt.Sprint(i)}, `""`, blob)
	}
	if held := len(downloads.byURI) * len(blob); held > maxDownloadBytes || downloads.find(quiet, kept) != nil {
		t.Errorf("many callers hold %d bytes, or the oldest download has stayed", held)
	}
	if uri := downloads.keep(quiet, `""`, strings.Repeat(blob, maxDownloadBytes/len(blob))); uri != "" {
		t.Error("content larger than all the room was kept")
	}
}
