package toolsearch

import (
	"slices"
	"strings"
	"sync"
)

// thesaurus leads from the words that people use to those that APIs use. It
// holds the general vocabulary of software, and no product's own terms.
const thesaurus = `
list show see view display enumerate browse: list get read fetch retrieve
get read fetch retrieve inspect describe check: get read fetch retrieve inspect info
detail info information: info inspect read get detail fetch
find search look lookup query locate: search find lookup query list
create make new add register setup start open store issue generate: create add new
update change edit modify set alter adjust fix correct rename: update patch set modify edit replace change
add put assign attach: add set update patch invite
remove throw expel eject: remove kick evict
delete remove drop destroy erase discard rid kill purge clear clean wipe cancel: delete remove
clean cleanup purge rid: prune purge
stop halt end terminate kill finish: stop end terminate kill
start launch begin run: start run
run execute exec: exec execute run
restart reboot: restart reboot
pause suspend freeze: pause suspend
resume unpause: resume unpause
send post tell say write notify publish: send post message create
download pull: download pull export
download: raw content
upload push attach: upload push
connect attach link hook: connect attach
enable activate: enable activate
disable deactivate: disable deactivate
mute silence quiet: mute snooze disable
login signin authenticate: auth login authenticate
verify validate check test: verify validate check test
buy purchase order: buy purchase order
user person people someone somebody member colleague who: user member
link url: link url
picture photo image avatar: photo image picture
setting preference config configuration: setting preference config configuration
log output: log output
disk space storage quota consumption: usage size storage
reachable alive healthy health available: ping health status
online offline away: presence status
channel room chat conversation: channel room chat conversation
folder directory: folder directory
organization company workspace team: organization org workspace team
permission privilege access: permission privilege access
cost price fee: cost price billing
old past previous earlier recent yesterday: history
answer reply respond: reply response
see visible hidden: visible visibility
all every: all
`

// synonyms maps a stem to the others that it may stand for.
var synonyms = sync.OnceValue(func() map[string][]string {
	table, stems := map[string][]string{}, stemmer{}
	for line := range strings.Lines(thesaurus) {
		said, meant, _ := strings.Cut(line, ":")
		for _, stem := range stems.terms(strings.Fields(said)) {
			table[stem] = append(table[stem], stems.terms(strings.Fields(meant))...)
		}
	}
	return table
})

// abbreviations are written out in tools and requests alike, so that either form finds the other.
const abbreviations = `
acct account, addr address, app application, attr attribute, cert certificate, cfg configuration, cmd command,
conf configuration, config configuration, conn connection, creds credentials, db database, dept department,
dest destination, dir directory, dm direct message, doc document, env environment, img image, lang language,
lib library, mr merge request, msg message, notif notification, ns namespace, num number, org organization,
organisation organization, param parameter, passwd password, perm permission, pic picture, pkg package,
pr pull request, pref preference, proj project, pwd password, qty quantity, ref reference, repo repository,
spec specification, src source, stat statistic, svc service, txn transaction, usr user, var variable, vm virtual machine, vol volume
`

var fullForms = sync.OnceValue(func() map[string][]string {
	table := map[string][]string{}
	for entry := range strings.SplitSeq(abbreviations, ",") {
		said := strings.Fields(entry)
		plural := slices.Clone(said[1:])
		plural[len(plural)-1] += "s"
		if singular, endsInY := strings.CutSuffix(said[len(said)-1], "y"); endsInY {
			plural[len(plural)-1] = singular + "ies"
		}
		table[said[0]], table[said[0]+"s"] = said[1:], plural
	}
	return table
})

func inFull(words []string) []string {
	written := make([]string, 0, len(words))
	for _, word := range words {
		if full := fullForms()[word]; full != nil {
			written = append(written, full...)
		} else {
			written = append(written, word)
		}
	}
	return written
}
