package bytesize

import "testing"

func TestParse(t *testing.T) {
	for text, want := range map[string]int64{
		"4096": 4096, "10B": 10, "1k": 1 << 10, "512M": 512 << 20, "1.5 GiB": 3 << 29, "2TB": 2 << 40,
		"": 0, "0": 0, "-1G": 0, "G": 0, "1X": 0, "1Gi": 0, "1.2.3M": 0, "1e3": 0, "9999999P": 0,
	} {
		if got, ok := Parse(text); got != want || ok != (want != 0) {
			t.Errorf("Parse(%q) = %d, %v; want %d", text, got, ok, want)
		}
	}
}

func TestFormat(t *testing.T) {
	for bytes, want := range map[int64]string{0: "0 B", 1023: "1023 B", 1536: "1.5 KiB", 1<<20 - 1: "1.0 MiB", 10 << 30: "10.0 GiB"} {
		if got := Format(bytes); got != want {
			t.Errorf("Format(%d) = %q, want %q", bytes, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("1.5 GiB")
	f.Add("4096")
	f.Fuzz(func(t *testing.T, text string) {
		if bytes, ok := Parse(text); ok != (bytes > 0) {
			t.Errorf("Parse(%q) = %d, %v", text, bytes, ok)
		}
	})
}
