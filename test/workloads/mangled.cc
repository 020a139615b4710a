/* Burns 200 ms in a function whose readable name holds a comma. */
#include "workload.h"

namespace shop
{
template <typename Key, typename Value> struct Basket {
	NAMED static void price(uint64_t duration)
	{
		burn(duration);
	}
};
} // namespace shop

int main()
{
	shop::Basket<int, long>::price(200 * MILLISECOND);
	return 0;
}
