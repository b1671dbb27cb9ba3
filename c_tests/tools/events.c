// There is one source of time, and there are no types of event, so every event handle is refused.
// ranks: 1
// abis: standard mpich
#include "check.h"

#define BAD_HANDLE(call) CHECK_EQ(call, MPI_T_ERR_INVALID_HANDLE)

int main(void) {
    int number;
    MPI_Count ticks, per_second;
    MPI_T_source_order order;
    MPI_T_event_registration registration = 0;
    MPI_Info info;
    OK(MPI_T_init_thread(MPI_THREAD_SINGLE, &number));

    OK(MPI_T_source_get_num(&number));
    CHECK_EQ(number, 1);
    OK(MPI_T_source_get_info(0, NULL, NULL, NULL, NULL, &order, &per_second, NULL, &info));
    CHECK_EQ(order, MPI_T_SOURCE_ORDERED);
    OK(MPI_Info_free(&info));
    double before = MPI_Wtime();
    OK(MPI_T_source_get_timestamp(0, &ticks));
    CHECK(before - 1e-6 <= (double)ticks / per_second && (double)ticks / per_second <= MPI_Wtime() + 1e-6);
    CHECK_EQ(MPI_T_source_get_timestamp(1, &ticks), MPI_T_ERR_INVALID_INDEX);

    OK(MPI_T_event_get_num(&number));
    CHECK_EQ(number, 0);
    OK(MPI_T_category_get_num_events(0, &number));
    OK(MPI_T_category_get_events(0, 1, &number));
    CHECK_EQ(number, 0);
    CHECK_EQ(MPI_T_event_get_index("message_arrived", &number), MPI_T_ERR_INVALID_NAME);
    CHECK_EQ(MPI_T_event_get_info(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0), MPI_T_ERR_INVALID_INDEX);
    CHECK_EQ(MPI_T_event_handle_alloc(0, NULL, MPI_INFO_NULL, &registration), MPI_T_ERR_INVALID_INDEX);
    BAD_HANDLE(MPI_T_event_handle_set_info(registration, MPI_INFO_NULL));
    BAD_HANDLE(MPI_T_event_handle_get_info(registration, &info));
    BAD_HANDLE(MPI_T_event_register_callback(registration, MPI_T_CB_REQUIRE_NONE, MPI_INFO_NULL, NULL, NULL));
    BAD_HANDLE(MPI_T_event_callback_set_info(registration, MPI_T_CB_REQUIRE_NONE, MPI_INFO_NULL));
    BAD_HANDLE(MPI_T_event_callback_get_info(registration, MPI_T_CB_REQUIRE_NONE, &info));
    BAD_HANDLE(MPI_T_event_set_dropped_handler(registration, NULL));
    BAD_HANDLE(MPI_T_event_handle_free(registration, NULL, NULL));
    BAD_HANDLE(MPI_T_event_read(0, 0, &number));
    BAD_HANDLE(MPI_T_event_copy(0, &number));
    BAD_HANDLE(MPI_T_event_get_timestamp(0, &ticks));
    BAD_HANDLE(MPI_T_event_get_source(0, &number));
    OK(MPI_T_finalize());
}
