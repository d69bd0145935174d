package table

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestFullTableDropsWhatIsNeitherUsedNorBusy(t *testing.T) {
	var dropped []string
	table := Table[string]{Limit: 3, Idle: time.Hour, Busy: func(v string) bool { return v[0] == '!' }, Drop: func(v string) { dropped = append(dropped, v) }}
	defer table.Clear()
	for _, v := range []string{"!a", "used", "idle"} {
		table.Add(v, v)
	}
	if kept, _ := table.Add("used", "other"); kept != "used" {
		t.Errorf("the key's value became %q", kept)
	}
	table.Add("!b", "!b")
	table.Add("!c", "!c")
	if _, ok := table.Add("late", "late"); ok || !slices.Equal(dropped, []string{"idle", "used"}) {
		t.Errorf("dropped %q, and took one more: %v", dropped, ok)
	}
}

func TestValuesExpireUnlessUsedOrBusy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := Table[string]{Limit: 9, Idle: time.Minute, Busy: func(v string) bool { return v == "busy" }}
		defer table.Clear()
		for _, v := range []string{"busy", "used", "idle"} {
			table.Add(v, v)
		}
		for range 10 {
			time.Sleep(50 * time.Second)
			table.Get("used")
		}
		for key, want := range map[string]bool{"busy": true, "used": true, "idle": false} {
			if _, ok := table.Take(key); ok != want {
				t.Errorf("%s is there: %v", key, ok)
			}
		}
	})
}
