package runner

import (
	"os"
	"strings"
	"testing"

	"github.com/runner-init/runner-init/internal/homefs"
)

func TestAnnotationIsOneCommandWhateverItsText(t *testing.T) {
	got := string(Annotation{Error, "a: b,file=c::d", "90%0A\r\n::add-mask::x ##[set-output name=y;]z"}.command())
	if want := "\n::error title=a%3A b%2Cfile=c%3A%3Ad::90%250A ::add-mask::x ## [set-output name=y;]z\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	const atomicWrite = 4096
	if long := strings.Repeat("%", 9000); len(Annotation{Warning, long, long}.command()) > atomicWrite {
		t.Error("a long annotation does not fit one write to a pipe")
	}
}

func TestSetupInfoKeepsWhatIsNotOurs(t *testing.T) {
	const theirs, ours = `{"Group":"Image","detail":"v12","more":1}`, `{"group":"runner-init","detail":"new"}`
	for name, c := range map[string]struct{ before, detail, want string }{
		"empty":         {"\n", "new", "[" + ours + "]"},
		"added":         {"[" + theirs + "]", "new", "[" + theirs + "," + ours + "]"},
		"replaced":      {`[{"group":"runner-init","detail":"old"},` + theirs + "]", "new", "[" + theirs + "," + ours + "]"},
		"switched off":  {"[" + ours + "," + theirs + "]", "", "[" + theirs + "]"},
		"with comments": {"[/*mine*/" + theirs + "]", "new", "[/*mine*/" + theirs + "]"},
	} {
		home := homefs.Dir{Path: t.TempDir()}
		if err := os.WriteFile(home.Join(setupInfoFile), []byte(c.before), 0o644); err != nil {
			t.Fatal(err)
		}
		err := Installation{Home: home}.SetSetupInfo(c.detail)
		after, _ := home.ReadFile(setupInfoFile)
		if got := strings.Join(strings.Fields(string(after)), ""); got != c.want || (err != nil) != (c.before == c.want) {
			t.Errorf("%s: got %s and %v, want %s", name, got, err, c.want)
		}
	}
}
