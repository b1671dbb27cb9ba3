// Whatever text the program gives comes back byte for byte, in any encoding, and different bytes are different names.
// ranks: 1 2
// transports: sm ofi
#include "check.h"
#include <sys/stat.h>
#include <unistd.h>

#define ACUTE "caf\xe9"
#define GRAVE "caf\xe8"

static char text[MPI_MAX_INFO_VAL + MPI_MAX_PORT_NAME];
static int length;

static const char *value_of(MPI_Info info, const char *key) {
    int found;
#if MPI_VERSION >= 4
    OK(MPI_Info_get_string(info, key, &(int){sizeof text}, text, &found));
#else
    OK(MPI_Info_get(info, key, MPI_MAX_INFO_VAL - 1, text, &found));
#endif
    CHECK(found);
    return text;
}

static void info_objects(void) {
    MPI_Info info;
    OK(MPI_Info_create(&info));
    OK(MPI_Info_set(info, ACUTE, "\xff\x80"));
    OK(MPI_Info_set(info, GRAVE, "\xc3"));
    CHECK_STR(value_of(info, ACUTE), "\xff\x80");
    OK(MPI_Info_delete(info, ACUTE));
    CHECK_STR(value_of(info, GRAVE), "\xc3");
    OK(MPI_Info_get_nthkey(info, 0, text));
    CHECK_STR(text, GRAVE);
    OK(MPI_Info_free(&info));
}

static void names_and_error_strings(void) {
    OK(MPI_Comm_set_name(MPI_COMM_SELF, ACUTE "  "));
    OK(MPI_Comm_get_name(MPI_COMM_SELF, text, &length));
    CHECK_STR(text, ACUTE);
    CHECK_EQ(length, 4);
    int class;
    OK(MPI_Add_error_class(&class));
    OK(MPI_Add_error_string(class, GRAVE));
    OK(MPI_Error_string(class, text, &length));
    CHECK_STR(text, GRAVE);
}

static void services(void) {
    char acute[32], grave[32];
    sprintf(acute, ACUTE "%d", getpid());
    sprintf(grave, GRAVE "%d", getpid());
    OK(MPI_Publish_name(acute, MPI_INFO_NULL, ACUTE));
    FAILS(MPI_Lookup_name(grave, MPI_INFO_NULL, text), MPI_ERR_NAME);
    OK(MPI_Lookup_name(acute, MPI_INFO_NULL, text));
    CHECK_STR(text, ACUTE);
    OK(MPI_Unpublish_name(acute, MPI_INFO_NULL, ACUTE));
}

static int extent_of(MPI_Datatype type, MPI_Aint *extent, void *unused) {
    (void)unused;
    return MPI_Type_get_extent(type, &(MPI_Aint){0}, extent);
}

static void files(void) {
    MPI_File file;
    MPI_Info hints;
    OK(MPI_File_open(MPI_COMM_WORLD, ACUTE, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file));
    CHECK(!access(ACUTE, F_OK));
    OK(MPI_File_get_info(file, &hints));
    CHECK_STR(value_of(hints, "filename"), ACUTE);
    OK(MPI_Info_free(&hints));
    OK(MPI_Register_datarep(ACUTE, MPI_CONVERSION_FN_NULL, MPI_CONVERSION_FN_NULL, extent_of, NULL));
    OK(MPI_Register_datarep(GRAVE, MPI_CONVERSION_FN_NULL, MPI_CONVERSION_FN_NULL, extent_of, NULL));
    OK(MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, GRAVE, MPI_INFO_NULL));
    OK(MPI_File_get_view(file, &(MPI_Offset){0}, &(MPI_Datatype){0}, &(MPI_Datatype){0}, text));
    CHECK_STR(text, GRAVE);
    OK(MPI_File_close(&file));
}

static void spawn(char *program) {
    MPI_Info hints;
    MPI_Comm child;
    mkdir(GRAVE, 0700);
    OK(MPI_Info_create(&hints));
    OK(MPI_Info_set(hints, "wdir", GRAVE));
    OK(MPI_Info_set(hints, "env", "DRINK=" ACUTE));
    OK(MPI_Comm_spawn(program, (char *[]){ACUTE, NULL}, 1, hints, 0, MPI_COMM_WORLD, &child, MPI_ERRCODES_IGNORE));
    OK(MPI_Comm_disconnect(&child));
    OK(MPI_Info_free(&hints));
}

int main(int argc, char **argv) {
    OK(MPI_Init(&argc, &argv));
    return_errors();
    MPI_Comm parent;
    OK(MPI_Comm_get_parent(&parent));
    if (parent == MPI_COMM_NULL) {
        info_objects();
        names_and_error_strings();
        services();
        files();
        spawn(argv[0]);
    } else {
        CHECK_STR(value_of(MPI_INFO_ENV, "argv"), ACUTE);
        CHECK_STR(strrchr(value_of(MPI_INFO_ENV, "wdir"), '/'), "/" GRAVE);
        CHECK_STR(getenv("DRINK"), ACUTE);
        OK(MPI_Comm_disconnect(&parent));
    }
    OK(MPI_Finalize());
}
