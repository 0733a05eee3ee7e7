/* A C++ plugin that waits while it handles an exception. */
#include <goro.h>

#include <exception>

namespace
{

struct WaitsWhileUnwinding {
    bool &right;
    ~WaitsWhileUnwinding()
    {
        goro_sleep(100 * GORO_US);
        right &= std::uncaught_exceptions() == 1;
    }
};

} // namespace

extern "C" bool rethrows_its_own(long id);
extern "C" bool rethrows_its_own(long id)
{
    bool right = true;
    try {
        try {
            WaitsWhileUnwinding waiter{right};
            throw id;
        } catch (...) {
            goro_sleep((1 + id % 3) * 100 * GORO_US);
            throw;
        }
    } catch (long caught) {
        right &= caught == id;
    }
    return right && !std::current_exception();
}

extern "C" void call_back(void (*callback)());
extern "C" void call_back(void (*callback)())
{
    try {
        throw 0;
    } catch (int) {
        callback();
    }
}
