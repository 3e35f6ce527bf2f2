#include "packer/input/table/parquet.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/base/descriptor.h"
#include "common/base/text.h"
#include "packer/input/table/python_process.h"
#include "parquet_script.h"

namespace shardpack {

bool IsParquet(const std::string& path) {
  // A pipe must not be opened twice.
  struct stat facts {};
  if (stat(path.c_str(), &facts) != 0 || !S_ISREG(facts.st_mode)) return false;
  std::string start(4, '\0');
  Descriptor::Open(path, O_RDONLY).ReadAt(0, start.data(), start.size());
  return start == "PAR1";
}

absl::StatusOr<std::string> ReadTableText(const std::string& path, const TextReading& reading) {
  if (!IsParquet(path)) return ReadTextFile(path, reading);
  ASSIGN_OR_RETURN(const auto python, PythonProcess::Start(kParquetScript, {path}, {}));
  std::string text;
  char buffer[1 << 16];
  for (size_t got = sizeof(buffer); got == sizeof(buffer); text.append(buffer, got)) {
    ASSIGN_OR_RETURN(got, python->Read(buffer, sizeof(buffer)));
  }
  if (text == "\n" || text.ends_with("\n\n")) return text;
  return IoError(
      "%s could not read the Parquet file %s, as said above; set SHARDPACK_PYTHON to a Python that has "
      "pyarrow, or save the table as CSV",
      Printable(PythonProcess::Executable()), Printable(path));
}

}  // namespace shardpack
