// Versions, the processor's name and the clock.
// ranks: 1
#include "check.h"
#include <unistd.h>

static void versions_are_told(void) {
    char text[MPI_MAX_LIBRARY_VERSION_STRING];
    int version, subversion, length;
    OK(MPI_Get_version(&version, &subversion));
    CHECK(version >= MPI_VERSION && subversion >= 0);
    OK(MPI_Get_library_version(text, &length));
    CHECK_EQ(length, strlen(text));
    CHECK(strstr(text, "Starling MPI"));
#if defined(OPEN_MPI)
    CHECK_EQ(sscanf(text, "Open MPI v%d.%d", &version, &subversion), 2);
#elif defined(MPICH)
    char after; // MPI.jl needs a newline here.
    CHECK_EQ(sscanf(text, "MPICH Version: %d.%d.%*d%c", &version, &subversion, &after), 3);
    CHECK_EQ(after, '\n');
#else
    CHECK(version == 5 && subversion == 0 && strstr(text, "Starling MPI") == text);
#endif
}

int main(void) {
    char name[MPI_MAX_PROCESSOR_NAME], host[MPI_MAX_PROCESSOR_NAME];
    int length;
    versions_are_told();
    OK(MPI_Init(NULL, NULL));
    OK(MPI_Get_processor_name(name, &length));
    CHECK_EQ(gethostname(host, sizeof host), 0);
    CHECK_STR(name, host);
    CHECK_EQ(length, strlen(host));

    double start = MPI_Wtime();
    usleep(20000);
    CHECK(MPI_Wtime() - start >= 0.02 && MPI_Wtime() - start < 60);
    CHECK(MPI_Wtick() > 0 && MPI_Wtick() <= 0.01);
    OK(MPI_Pcontrol(2, "anything", 3.0));
    OK(MPI_Finalize());
    versions_are_told();
}
