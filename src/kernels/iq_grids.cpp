#include "kernels/iq_grids.hpp"

#include <cstddef>
#include <string_view>

namespace tenspect {
namespace {

/// A grid is a subset of the points whose coordinates are `levels`. Read as numbers in that base,
/// first coordinate lowest, its points are in rising order, so only the gaps are kept: "a" to "z"
/// take a point after passing over 0 to 25, and "+" passes over 26.
template <class Point, std::size_t Count, std::size_t Base>
constexpr std::array<Point, Count> grid_of(const std::array<std::uint8_t, Base>& levels,
                                           std::string_view gaps) {
  std::array<Point, Count> grid{};
  std::size_t count = 0;
  std::size_t number = 0;
  for (const char gap : gaps) {
    if (gap == '+') {
      number += 26;
      continue;
    }
    number += static_cast<std::size_t>(gap - 'a');
    Point point = 0;
    for (std::size_t i = 0, rest = number++; i < sizeof(Point); ++i, rest /= Base) {
      point |= Point{levels[rest % Base]} << (8 * i);
    }
    grid[count++] = point;
  }
  return grid;
}

constexpr std::array<std::uint8_t, 3> kIq1Levels{0, 8, 16};
constexpr std::array<std::uint8_t, 3> kIq2Levels{8, 25, 43};
constexpr std::array<std::uint8_t, 8> kIq3XxsLevels{4, 12, 20, 28, 36, 44, 52, 62};
constexpr std::array<std::uint8_t, 8> kIq3SLevels{1, 3, 5, 7, 9, 11, 13, 15};

}  // namespace

// clang-format off
constexpr std::array<std::uint64_t, 2048> kIq1Grid = grid_of<std::uint64_t, 2048>(kIq1Levels,
    "abbbbbcebdbefbbhebdbeebdbdafbbbaefdbdbdbbbagfbbhebdbeebdbeffedbbdbbccbbdbkbbhfffddaofffbaahb"
    "bhbddaabaabbbbbbbicbbbbaabndlbfbbbcadbffbdkbdbeebdbefdhebdbeebdbefbdeafhacfbdlbbbfebdbeebdbe"
    "ffccebbbbeebdbjabdeafbfdbdbaclbbecfbbbbbbbdbdfdaaaaaabbdhhbfbpbbheebdbbbdbhfbbhfdbeabacdecaa"
    "bbbaabdbbfdbcabaabbacdbdbbaabbbbbbbbaaeaaaababbaabbbaabbaabaabaabbfbaahaabbddbaabbbcaaacbaba"
    "afccbhdldhfbbbbdbbaabbbffbjnbbdbcgaabdbaabaaddhcabbddbiggbgbbbbbbddbffdcjbdbeebbbbeffccebdbe"
    "ebbbbefbdfgadfbbbbaaheebffebbcebdbefdbffebbcebdbehbbfhaabdbbbfhfbdcclfffbdbdbacdbbjbcabbbbbb"
    "febeffffeafebdhjbdbeebdbefbjebdbjbdbhcbdfjbdbfbbbfeebeaebdbjbdbefdbfebdbeebdbefdhldbbbbbbpdc"
    "ddabbbdbaabbdbfbbbbaabaebbbbbdbbeaakfbbhfjbdddiejflcifbbbbaaeabbbbdbbbbeafcabdbbaabbddbbaabb"
    "abaaaacbaabdaabdbaabaebbbcceabbbbdbbbbcaababdbbdcddafbbhfcdegebdbdbbbffbbbffcacacabdbbdddbaa"
    "aabbbbacfbdbaadbbbppbbfbbddnjfbaabdbdbbdbdbdbaabfbhbfbcadbfbaabbaaaabdaabbbaabbaaaaaaaabbaab"
    "dbfbaabbddbdfbdbbhbdbbaabdbiebbcadiafbaaaaccbbbbaabaaabaaaaabaaaabbfbbbaabcbadbaaaabbaaaaaba"
    "bbaabbaaaaaaabaaaaaaaaaabaaaaabbacaaabaaaacbaabbaaabaacbababaaaaaaaccaaaaaaaaaaaaabbacdbaaaa"
    "bcdcbaaaeaabbdbdgebbbbaaaabbaagebbbbdfcabdbbaabffbaabbaaaaaaaabbaabccccbaaaafhcgdadabfbaccaa"
    "adbbbbgcbaabblhbbfhfdaabbbbbcmhfbbbdbfacbfcccabfacdecbfdbldbkadhaacmfdhoabacbdbbbbbbbbaabaab"
    "bhacbbaaaabbbdfbbbcabnaabbabaabcbaabgbabcabacbaaeefeeaabdbbbbaaabadbcbbddbaabcbcobffjbdbfffe"
    "hebfdfbbbbacaadbaabbddcaeefbacldambdbdbbdacggcbfdbdbjbdbeeabbbfebdbeebdbefbbbffbdbbbaaaebbfc"
    "ebbfebdbeebdbkbdfebdbeebdbmdlbgcdbbdndlfdbdfbbacbdbaabaeaabbbbbbbbbhndbffbdaadcabdcefgdfbdbe"
    "ebdbbcfbdfcbbdbeebdbeaebbhfbbbbbbdbbjjbfebdbeebdbefbbmbdbeebdbefdaaffdbfbbhaefbbbffbbbbdbbbb"
    "bbbdeabaabdbhbfbbdbbbffbdfhbbbbbbhbfhbkcbbddbhdhbbaaaabaabhbfaabdfbdbbaabaabcccabbaabbaaaaaa"
    "aabbaabccbdaaaabaabbbbbbfdcbebfbacababfbeadacaahbbfjbffddbbacdaifdbfhbbbbbbbaabbdbbbbbbaabdb"
    "acbbfbbdbdhiihbbbdbdlfbaambdbeebdbefbbbkbdbeebdbeccbbbaobccbbbbjebcbmdbagddbefdbfebdbeebdbqf"
    "fbfcabbbcaaaf+bbbbbbhbdbfbaabfdbbaabdbbpfdcbchbccbaacblddabcbbdbdbjbdbkbbbkbdbeebdbehdccfhdd"
    "bdbkembdbjbdbkbbmbdbeebdb");

constexpr std::array<std::uint64_t, 256> kIq2XxsGrid = grid_of<std::uint64_t, 256>(kIq2Levels,
    "abbbbbbfbdbbbffdbfbflhbfdn+dllbr+jzbfjbfbdljbflfbdlntbjxbr+drfdbfldbfbvxx++dj++rbfjhrlfdnflr"
    "hj+vj+xfldlt+p+f+hn++pbfr+bzd++p+t+rbfvphb+xh+vb+++bbfrn+n+bt+++rxl+v++++v+zbffdbffhdjbfrr+b"
    "hdxhxhj+dfl+jpvj++h+++dbfrd+x+pdj++d+frfdfb+jfxz+t++r+++bbx++v+l+pjf+f++h++h++zfrx+d+n++d+d+"
    "jd+++hb+t+++++d++++++++fbft+b+bll++l++tbfdnr+j+f+hvtr+l+++d+++j++vflf+tv+n++f+xtj+++j++++++x"
    "+r+++++p+hv+d++v+++r++++++++++d+v");

constexpr std::array<std::uint64_t, 512> kIq2XsGrid = grid_of<std::uint64_t, 512>(kIq2Levels,
    "abbbbbbbbbbbbdbbbbbbbdbfbbbdbdbjbbbbbbbbbbfbbbdbffdbfrbbbdbfjbfdnhtbbbbbbbdbfbbbdbbdjbfrbbbd"
    "bfjbfjh+bbfndb+bxbbbbbbfdfbfflrhbbfr+bftrf+rdjbbbbbbbdbfbbbdbfhbbfrbbbdbfjbfrlbnbbdrr+jbbbdb"
    "fjbdblf+bbfr++blv+vbfbpltvd+t++p+pbbbbbbbfjbfrrjbfrfp+ft+hxdbfpb++b+bj+flp++hdfbjvtn++flxl+l"
    "dbtbbbbbbbdbfbbbbbbfdfbfrbbbdbfjbfrdphbfbnb++bbbbdbdbjbfrlpbflf+rjhvf+tbfrdhh+hjtfp+f++zbbbd"
    "bffdbfr+bbfdnb+z+d+xbbfjhrjrhf+vf+n+fvhlph+h+bjb++++fxbfrlhltb+++xn+dpn++xrd+r+++j+z+x++l+hh"
    "+hbbbdbfhbbfrbvbbbbdrjf+lr+jbpfdbfbbnrpt+d+tt+l+bfpvjbvh+++r+hfhjdbfrnpxt+b++vttdzff++l+lb+r"
    "+++l+n+l++h+f+jbdbjh+t+tf+hdbdt+br+j+n+++++nttjbd+vff++bb+tb+lp");

constexpr std::array<std::uint64_t, 1024> kIq2SGrid = grid_of<std::uint64_t, 1024>(kIq2Levels,
    "abbbbbbbbbbbbdbbbbbbbdbbbbbbbdbfddbbbbbbbbdbfbbbdbbbbdbdbfbbfbfbbbdbfhbbbbbdndddhhbbbbbbbdbb"
    "bbbbbbbbbbbbbfbbbbdbdbfbbbbbbbbbdbdbbbbbbbdbfbbbdbfjbbbbdndbdbfjbfrbbbdbbbbddbbbbbbbbdbfdhnb"
    "bfbbbdhdbdbfjhrjbhdbj+hlbbbbbbbdbbdbbbdbbbbbbbdbbddbdbfbbbbbbbbbbbbdbbbbbbbdbfbbbdbpbdbdfbfd"
    "fbpbfrbbbdbbbbdbdbbbbbbbdbfbbbdbfjbbbbbbbdbfbbbdbfjbfrdbdbfjbfrzbbbbbdbdhbbbdbfjbxbbbdbfjbfp"
    "vjfrn+nbbbdbbbbddbbfbbhfhdnbbfbbfhbbfbfjbfrhldbdfxbpdbbbbdbdbfbbbdbfjbfrdbdbfjbfnd+bbfrp+ldf"
    "bpbfzrbbf++fvl+blbtbbbbbbbbbbbdbbbbbbbbbbbfbfdbdbfbbbdbbbbbbfbbbbbbbdbfbbbdbfjbfbbbffdbdbfjb"
    "xbbbbbbbbbbbbdbbbbbbbdbfbbbdbfjbbbbbbbdbfbbbdbfhbbfrbbbdbfjbfrvfbdbbbbdbfbbbdbflfrbbbdbfjbfr"
    "nnbfr++bbbbdbbbbbbbdbbbbbbbdbfbbbdbpbbbbbbbdbfbbbdbfjbfrdbdbfjbfpb+bbbbbbbbdbfbbbdbfjbfrbbbd"
    "bfjbfr+bbfnd++bbbbdbfjbfhj+bbfr++bp+ptdbbdbbbdbfdbdbflfrbbbdbfjbfrpnfrn+fhdbdbfjbfr+bbfrhpnp"
    "++npbf+ntlz+++f+rhbbbdbdbdfbfbbbdhdfbpbdbbbbdbfbbbdbpbfpbddbbpbf+tbbbbbbbdhbbbdbfjbfrbbbdbfj"
    "bfrhtbfpb++bdfbpbf+lhbxv+zvblrhbdbbbbffbbbdbfjbfrdfbpbfh+lbfr+xdbbbdbfjbfrnnbfr+pdh+fp+hbfnd"
    "+zb+hd++++brdddhfbbf+lf+bv+hfldb+ddbpdbfr+hnfp+++x+zp+x+tt+bbjbd+jt");

constexpr std::array<std::uint32_t, 256> kIq3XxsGrid = grid_of<std::uint32_t, 256>(kIq3XxsLevels,
    "abbebdabgiybdbebgdcbgklhbbegbgbdjfndfabk+isteklbdfsp+ywtdbunpbebgbebbkaxbggb+ubebgg+hfbnimpk"
    "d+i+ndrsl++yn+fbgbebdci+ebbcbgg+adahbgfabmamtgd+rd+gnxtj+a++qbkw+bgbgbumefbnikb+abemupor++io"
    "sffl+a+eru+nutknbld++ytoapfq+d+e+kk+gnu++ycbn+xwwhfpw+en+fh+o+ckd+ihw+++a+rn+xpbn+c+f+d+k+jf"
    "++r+g+k+w+nn+xbbarp+rj+p+aevmnu+gp+ebr++p");

constexpr std::array<std::uint32_t, 512> kIq3SGrid = grid_of<std::uint32_t, 512>(kIq3SLevels,
    "aaacbaaabbbadfebcbbbebgccaaabdadccdbdgmdefadbacccdcdfcbbbmchfdcbgbcfdbmbdckdbcffcfojblbdefdb"
    "oekcbnqogbblbdemdtaabdabbbabgcbnbcifabcbdegcfgbnfbjcbadffcjcjgccacffadeqfkbebmbgdbdugcfgbo+m"
    "dcmb+abebgldqfhabbbabbbcbdabgbbcbmacbcbfcdccdcfgxccjbegbjdjcdbcdibebgfnkficgcdycgeimakmhbej+"
    "bdtdmbkezgbbbcgbbebcbjfhbbgebmpjdbjfjblygdebdaibdfnhfedgqfdmgbkejjmss+fbmbk+idffdccggpjebbgf"
    "effdtbeedjeocflebebgd+ibrkaylbj+gyqtxekkfyfdfndcclfebbegi+ffijefmweaomelffcljl+jlsb++c+fbn++"
    "cbblbuppg+cvrfkefhleo++anoncytu+a+ob++adciblblfpgkob+bcdfcgqyxcnvdfex+pp+fw+m");

// clang-format on

}  // namespace tenspect
