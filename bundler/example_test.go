package bundler_test

import (
	"bytes"
	"fmt"
	"log"
	"os"

	"fatlink/bundler"
)

// A compressed HIP fat binary is made, and the code for one GPU is taken out again.
func Example() {
	var file bytes.Buffer
	err := bundler.WriteBundle(&file, []bundler.Entry{
		{ID: "hipv4-amdgcn-amd-amdhsa--gfx90a", Data: bundler.FromBytes("a.co", []byte("code for gfx90a"))},
		{ID: "hipv4-amdgcn-amd-amdhsa--gfx942", Data: bundler.FromBytes("b.co", []byte("code for gfx942"))},
	}, bundler.WriteOptions{Align: 4096, Compression: bundler.NewCompression(22)})
	if err != nil {
		log.Fatal(err)
	}

	containers, err := bundler.Containers(bundler.FromBytes("k.hipfb", file.Bytes()), bundler.AnyComment)
	if err != nil {
		log.Fatal(err)
	}
	gpu := bundler.ID{Kind: bundler.HIP, Target: bundler.NewTarget("amdgcn-amd-amdhsa", "gfx942:xnack-")}
	payloads, err := containers[0].Payloads(gpu.Match(containers[0].IDs, bundler.MatchOptions{}))
	if err != nil {
		log.Fatal(err)
	}
	if _, err := payloads[0].WriteTo(os.Stdout); err != nil {
		log.Fatal(err)
	}
	// Output: code for gfx942
}

// A partial link of three fat objects gives each member's code separately.
func ExampleImages() {
	object, err := bundler.Open("testdata/size-sections/sized-abc-gnu.o")
	if err != nil {
		log.Fatal(err)
	}
	defer object.Close()
	images, err := bundler.Images(object)
	if err != nil {
		fmt.Println(err)
	}
	for _, image := range images {
		fmt.Println(image.Kind, image.Target, image.Data.Size())
	}
	// Output:
	// openmp x86_64-pc-linux-gnu 520
	// openmp x86_64-pc-linux-gnu 616
	// openmp x86_64-pc-linux-gnu 664
	// sycl spir64-unknown-unknown 3
	// sycl spir64-unknown-unknown 7
}
