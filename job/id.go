package job

import (
	"fmt"
	"strconv"
	"strings"
)

// ID identifies a job. Its high 16 bits are the family, which the jobs of one
// launch share, and its low 16 bits the local job: 0 for the launcher, 1 for the
// first job, and more for those that are spawned.
type ID uint32

// The two IDs that stand for no one job. They lie in family 65535, which is
// never given to a launch.
const (
	// AnyID is the wildcard, and prints as *.
	AnyID ID = wildcard
	// InvalidID prints as $.
	InvalidID ID = invalid
)

// NewID returns the ID with these parts.
func NewID(family, local uint16) ID { return ID(family)<<16 | ID(local) }

// Family returns the part that the jobs of one launch share.
func (id ID) Family() uint16 { return uint16(id >> 16) }

// Local returns the job's number within its family.
func (id ID) Local() uint16 { return uint16(id) }

// IsDaemon reports whether the job is the launcher's own, local job 0.
func (id ID) IsDaemon() bool { return id.Local() == 0 }

// Launcher returns the name of the job's launcher: rank 0 of local job 0 in its
// family. AnyID and InvalidID have no family, and stay as they are.
func (id ID) Launcher() Name {
	if id.special() {
		return Name{Job: id}
	}
	return Name{Job: NewID(id.Family(), 0)}
}

func (id ID) special() bool { return id == AnyID || id == InvalidID }

// String returns [family,local], or [*] or [$].
func (id ID) String() string {
	if id.special() {
		return "[" + id.Compact() + "]"
	}
	return "[" + id.FamilyString() + "," + id.LocalString() + "]"
}

// Compact returns the ID as one decimal number, or * or $.
func (id ID) Compact() string { return formatField(uint32(id)) }

// FamilyString returns the family in decimal, or the * or $ of the whole ID.
func (id ID) FamilyString() string { return id.formatPart(id.Family()) }

// LocalString returns the local job in decimal, or the * or $ of the whole ID.
func (id ID) LocalString() string { return id.formatPart(id.Local()) }

func (id ID) formatPart(part uint16) string {
	if id.special() {
		return id.Compact()
	}
	return strconv.Itoa(int(part))
}

// ParseID reads what String or Compact prints. With an error it returns InvalidID.
func ParseID(text string) (ID, error) {
	id, err := parseID(text)
	if err != nil {
		return InvalidID, fmt.Errorf("job: ID %.64q: %w", text, err)
	}
	return id, nil
}

// ParseIDParts reads what FamilyString and LocalString print. With an error it
// returns InvalidID.
func ParseIDParts(family, local string) (ID, error) {
	id, err := parseIDParts(family, local)
	if err != nil {
		return InvalidID, fmt.Errorf("job: %w", err)
	}
	return id, nil
}

func parseID(text string) (ID, error) {
	inner, bracketed := unbracket(text)
	if family, local, ok := strings.Cut(inner, ","); bracketed && ok {
		return parseIDParts(family, local)
	}
	if value, ok := parseSpecial(inner); ok {
		return ID(value), nil
	}
	value, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return InvalidID, errIDForm
	}
	return ID(value), nil
}

func parseIDParts(family, local string) (ID, error) {
	if value, ok := parseSpecial(family); ok && family == local {
		return ID(value), nil
	}
	high, err := strconv.ParseUint(family, 10, 16)
	if err != nil {
		return InvalidID, fmt.Errorf("family %.64q: want 0 to 65535", family)
	}
	low, err := strconv.ParseUint(local, 10, 16)
	if err != nil {
		return InvalidID, fmt.Errorf("local job %.64q: want 0 to 65535", local)
	}
	return NewID(uint16(high), uint16(low)), nil
}

// MarshalText returns what String does.
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText is ParseID. An error leaves id as it was.
func (id *ID) UnmarshalText(text []byte) error { return unmarshal(id, text, ParseID) }
