// Command fatlink is the link step of clang's offloading, and the tools for its containers.
package main

import (
	"os"

	"fatlink/driver"
)

func main() {
	os.Exit(driver.Main(os.Args))
}
