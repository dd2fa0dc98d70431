package job

import (
	"cmp"
	"fmt"
	"strings"
)

// Name identifies one run of one process. Names may be compared with ==, and be
// map keys.
type Name struct {
	Job  ID
	Rank uint32
	// Epoch starts at 0, and rises each time that the process is restarted.
	Epoch uint32
}

// AnyName returns the name whose fields are all wildcards.
func AnyName() Name { return Name{AnyID, AnyRank, AnyEpoch} }

// InvalidName returns the name whose fields are all invalid.
func InvalidName() Name { return Name{InvalidID, InvalidRank, InvalidEpoch} }

// String returns [[family,local],rank], or [[family,local],rank,epoch] if the
// epoch is not zero.
func (n Name) String() string { return "[" + n.Job.String() + n.afterJob(",") + "]" }

// Compact returns jobid.rank, or jobid.rank.epoch if the epoch is not zero.
func (n Name) Compact() string { return n.Job.Compact() + n.afterJob(".") }

func (n Name) afterJob(separator string) string {
	text := separator + FormatRank(n.Rank)
	if n.Epoch != 0 {
		text += separator + FormatEpoch(n.Epoch)
	}
	return text
}

// ParseName reads what String or Compact prints. With an error it returns
// InvalidName.
func ParseName(text string) (Name, error) {
	name, err := parseName(text)
	if err != nil {
		return InvalidName(), fmt.Errorf("job: name %.64q: %w", text, err)
	}
	return name, nil
}

func parseName(text string) (name Name, err error) {
	inner, bracketed := unbracket(text)
	separator, jobEnd := ".", strings.Index(inner, ".")
	if bracketed {
		separator, jobEnd = ",", strings.Index(inner, "]")+1
		if jobEnd == 0 {
			jobEnd = strings.Index(inner, ",")
		}
	}
	if jobEnd < 0 || !strings.HasPrefix(inner[jobEnd:], separator) {
		return name, errNameForm
	}
	if name.Job, err = parseID(inner[:jobEnd]); err != nil {
		return name, fmt.Errorf("job ID: %w", err)
	}
	rank, epoch, hasEpoch := strings.Cut(inner[jobEnd+1:], separator)
	if name.Rank, err = parseField("rank", rank); err == nil && hasEpoch {
		name.Epoch, err = parseField("epoch", epoch)
	}
	return name, err
}

// MarshalText returns what String does.
func (n Name) MarshalText() ([]byte, error) { return []byte(n.String()), nil }

// UnmarshalText is ParseName. An error leaves n as it was.
func (n *Name) UnmarshalText(text []byte) error { return unmarshal(n, text, ParseName) }

// Hash returns a number that differs for any two names that differ in job or
// rank. A restart does not change it.
func (n Name) Hash() uint64 { return uint64(n.Job)<<32 | uint64(n.Rank) }

// Launcher returns the name of the process's launcher: see [ID.Launcher].
func (n Name) Launcher() Name { return n.Job.Launcher() }

// IsDaemon reports whether the process belongs to local job 0.
func (n Name) IsDaemon() bool { return n.Job.IsDaemon() }

// Fields chooses what [Name.CompareBy] looks at. Combine its values with |.
type Fields uint8

// The fields of a name, and how to treat wildcards in them.
const (
	ByFamily Fields = 1 << iota
	ByLocal
	ByRank
	ByEpoch
	// Wild makes a wildcard on either side equal to anything. Without it, a
	// wildcard is a value like any other, above all real ones.
	Wild

	ByJob = ByFamily | ByLocal
	ByAll = ByJob | ByRank | ByEpoch
)

// Compare returns -1, 0 or +1 as n comes before, with or after other: by job,
// then by rank, then by epoch. Name.Compare suits slices.SortFunc.
func (n Name) Compare(other Name) int { return n.CompareBy(other, ByAll) }

// CompareBy is Compare on the chosen fields alone. With Wild it is no order to
// sort by, since a wildcard equals names that differ.
func (n Name) CompareBy(other Name, fields Fields) int {
	field := func(which Fields, a, b uint32, hasWildcard bool) int {
		if fields&which == 0 || hasWildcard && fields&Wild != 0 {
			return 0
		}
		return cmp.Compare(a, b)
	}
	anyJob := n.Job == AnyID || other.Job == AnyID
	return cmp.Or(
		field(ByFamily, uint32(n.Job.Family()), uint32(other.Job.Family()), anyJob),
		field(ByLocal, uint32(n.Job.Local()), uint32(other.Job.Local()), anyJob),
		field(ByRank, n.Rank, other.Rank, n.Rank == AnyRank || other.Rank == AnyRank),
		field(ByEpoch, n.Epoch, other.Epoch, n.Epoch == AnyEpoch || other.Epoch == AnyEpoch),
	)
}

// Matches reports whether the names are equal but for wildcards in either.
func (n Name) Matches(other Name) bool { return n.CompareBy(other, ByAll|Wild) == 0 }
