# The columns of public data sets. Under a study's name are those that should be its features.
jkp_other: >
  id date eom source_crsp size_grp obs_main exch_main primary_sec gvkey iid permno permco excntry
  curcd fx common comp_tpci crsp_shrcd comp_exchg crsp_exchcd gics sic naics ff49 adjfct shares me
  me_lag1 me_company prc_local prc_high prc_low bidask tvol ret ret_local ret_exc ret_lag_dif
  ret_exc_lead1m
jkp: >
  dolvol enterprise_value book_equity assets sales net_income age aliq_at aliq_mat ami_126d at_be
  at_gr1 at_me at_turnover be_gr1a be_me beta_60m beta_dimson_21d betabab_1260d betadown_252d
  bev_mev bidaskhl_21d capex_abn capx_gr1 capx_gr2 capx_gr3 cash_at chcsho_12m coa_gr1a col_gr1a
  cop_at cop_atl1 corr_1260d coskew_21d cowc_gr1a dbnetis_at debt_gr3 debt_me dgp_dsale div12m_me
  dolvol_126d dolvol_var_126d dsale_dinv dsale_drec dsale_dsga earnings_variability ebit_bev
  ebit_sale ebitda_mev emp_gr1 eq_dur eqnetis_at eqnpo_12m eqnpo_me eqpo_me f_score fcf_me
  fnl_gr1a gp_at gp_atl1 inv_gr1 inv_gr1a iskew_capm_21d iskew_ff3_21d iskew_hxz4_21d ival_me
  ivol_capm_21d ivol_capm_252d ivol_ff3_21d ivol_hxz4_21d kz_index lnoa_gr1a lti_gr1a
  market_equity mispricing_mgmt mispricing_perf ncoa_gr1a ncol_gr1a netdebt_me netis_at nfna_gr1a
  ni_ar1 ni_be ni_inc8q ni_ivol ni_me niq_at niq_at_chg1 niq_be niq_be_chg1 niq_su nncoa_gr1a
  noa_at noa_gr1a o_score oaccruals_at oaccruals_ni ocf_at ocf_at_chg1 ocf_me ocfq_saleq_std op_at
  op_atl1 ope_be ope_bel1 opex_at pi_nix ppeinv_gr1a prc prc_highprc_252d qmj qmj_growth qmj_prof
  qmj_safety rd_me rd_sale rd5_at resff3_12_1 resff3_6_1 ret_1_0 ret_12_1 ret_12_7 ret_3_1 ret_6_1
  ret_60_12 ret_9_1 rmax1_21d rmax5_21d rmax5_rvol_21d rskew_21d rvol_21d sale_bev sale_emp_gr1
  sale_gr1 sale_gr3 sale_me saleq_gr1 saleq_su seas_1_1an seas_1_1na seas_11_15an seas_11_15na
  seas_16_20an seas_16_20na seas_2_5an seas_2_5na seas_6_10an seas_6_10na sti_gr1a taccruals_at
  taccruals_ni tangibility tax_gr1a turnover_126d turnover_var_126d z_score zero_trades_126d
  zero_trades_21d zero_trades_252d
gu_kelly_xiu: >
  mvel1 beta betasq chmom dolvol idiovol indmom mom1m mom6m mom12m mom36m pricedelay turn absacc
  acc age agr bm bm_ia cashdebt cashpr cfp cfp_ia chatoia chcsho chempia chinv chpmia convind
  currat depr divi divo dy egr ep gma grcapx grltnoa herf hire invest lev lgr mve_ia operprof
  orgcap pchcapx_ia pchcurrat pchdepr pchgm_pchsale pchquick pchsale_pchinvt pchsale_pchrect
  pchsale_pchxsga pchsaleinv pctacc ps quick rd rd_mve rd_sale realestate roic salecash saleinv
  salerec secured securedind sgr sin sp tang tb aeavol cash chtx cinvest ear nincr roaq roavol
  roeq rsup stdacc stdcf ms baspread ill maxret retvol std_dolvol std_turn zerotrade
chen_pelger_zhu: >
  A2ME AC AT ATO BEME Beta C CF CF2P CTO D2A D2P DPI2A E2P FC2Y IdioVol Investment Lev LME LT_Rev
  LTurnover MktBeta NI NOA OA OL OP PCM PM PROF Q r2_1 r12_2 r12_7 r36_13 Rel2High Resid_Var RNA
  ROA ROE S2P SGA2S Spread ST_REV SUV Variance
open_source_asset_pricing: >
  AM AOP AbnormalAccruals Accruals AccrualsBM Activism1 Activism2 AdExp AgeIPO AnalystRevision
  AnalystValue AnnouncementReturn AssetGrowth BM BMdec BPEBM Beta BetaFP BetaLiquidityPS
  BetaTailRisk BidAskSpread BookLeverage BrandInvest CBOperProf CF CPVolSpread Cash CashProd
  ChAssetTurnover ChEQ ChForecastAccrual ChInv ChInvIA ChNAnalyst ChNNCOA ChNWC ChTax
  ChangeInRecommendation CitationsRD CompEquIss CompositeDebtIssuance ConsRecomm ConvDebt
  CoskewACX Coskewness CredRatDG CustomerMomentum DebtIssuance DelBreadth DelCOA DelCOL DelDRC
  DelEqu DelFINL DelLTI DelNetFin DivInit DivOmit DivSeason DivYieldST DolVol DownRecomm EBM EP
  EarnSupBig EarningsConsistency EarningsForecastDisparity EarningsStreak EarningsSurprise EntMult
  EquityDuration ExchSwitch ExclExp FEPS FR FirmAge FirmAgeMom ForecastDispersion Frontier GP
  Governance GrAdExp GrLTNOA GrSaleToGrInv GrSaleToGrOverhead Herf HerfAsset HerfBE High52
  IO_ShortInterest IdioVol3F IdioVolAHT Illiquidity IndIPO IndMom IndRetBig IntMom IntanBM
  IntanCFP IntanEP IntanSP InvGrowth InvestPPEInv Investment LRreversal Leverage MRreversal MS
  MaxRet MeanRankRevGrowth Mom12m Mom12mOffSeason Mom6m Mom6mJunk MomOffSeason
  MomOffSeason06YrPlus MomOffSeason11YrPlus MomOffSeason16YrPlus MomRev MomSeason
  MomSeason06YrPlus MomSeason11YrPlus MomSeason16YrPlus MomSeasonShort MomVol NOA NetDebtFinance
  NetDebtPrice NetEquityFinance NetPayoutYield NumEarnIncrease OPLeverage OScore OperProf
  OperProfRD OptionVolume1 OptionVolume2 OrderBacklog OrderBacklogChg OrgCap PS PatentsRD
  PayoutYield PctAcc PctTotAcc PredictedFE PriceDelayRsq PriceDelaySlope PriceDelayTstat
  ProbInformedTrading RD RDAbility RDIPO RDS RDcap REV6 RIO_Disp RIO_MB RIO_Turnover
  RIO_Volatility RIVolSpread RealizedVol Recomm_ShortInterest ResidualMomentum ReturnSkew
  ReturnSkew3F RevenueSurprise RoE SP ShareIss1Y ShareIss5Y ShareRepurchase ShareVol ShortInterest
  SmileSlope Spinoff SurpriseRD Tax TotalAccruals TrendFactor UpRecomm VarCF VolMkt VolSD
  VolumeTrend XFIN betaVIX cfp dCPVolSpread dNoa dVolCall dVolPut fgr5yrLag grcapx grcapx3y hire
  iomom_cust iomom_supp realestate retConglomerate roaq sfe sinAlgo skew1 std_turn tang
  zerotrade12M zerotrade1M zerotrade6M
crsp_ciz: >
  PERMNO PERMCO Ticker IssuerNm SICCD PrimaryExch ShareType SecurityType SecuritySubType MthCalDt
  MthPrc MthPrcFlg MthCap MthRet MthRetx MthRetFlg MthDelFlg MthVol ShrOut MthCumFacPr
  MthCumFacShr
