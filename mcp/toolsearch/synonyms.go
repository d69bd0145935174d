package toolsearch

import (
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
