// Matches coupons against a pattern and sorts them, in templates with long names, and never ends.
#include <algorithm>
#include <map>
#include <regex>
#include <string>
#include <vector>

namespace shop
{
using Coupons = std::vector<std::string>;

__attribute__((noinline)) Coupons issue(int count)
{
	Coupons coupons;

	for (int i = 0; i < count; i++)
		coupons.push_back("save" + std::to_string(i * 7919 % 1000));
	return coupons;
}

__attribute__((noinline)) long count_valid(const Coupons &coupons)
{
	static const std::regex form("(save|free)[0-9]+");

	return std::count_if(coupons.begin(), coupons.end(),
	                     [](const std::string &code) { return std::regex_match(code, form); });
}

__attribute__((noinline)) long count_distinct(const Coupons &coupons)
{
	std::map<std::string, int> uses;

	for (const std::string &code : coupons)
		uses[code]++;
	return (long)uses.size();
}
} // namespace shop

int main()
{
	for (;;) {
		shop::Coupons coupons = shop::issue(2000);

		if (shop::count_valid(coupons) < shop::count_distinct(coupons))
			return 1;
	}
}
